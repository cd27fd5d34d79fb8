package remote

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"duduclaw.dev/duduclaw/schema"
)

// Credentials sign the requests to one server. They are used concurrently.
type Credentials interface {
	// Token returns the bearer token to send, or "" to send none.
	Token(ctx context.Context) (string, error)
	// Challenged is told of a 401, or a 403 with WWW-Authenticate, that answers
	// token. If it returns nil the request is sent once more; otherwise it fails
	// with that error.
	Challenged(ctx context.Context, token string, status int, header http.Header) error
	// Refused is told when that second try is challenged too, and explains it.
	Refused(ctx context.Context, token string, status int, header http.Header) error
}

// bearer is the Credentials of a server with a declared token, or with none.
type bearer struct {
	name   string
	server schema.Server
	reread func(context.Context) (string, error)
	token  atomic.Pointer[string]
}

func newBearer(options Options) (*bearer, error) {
	b := &bearer{name: options.Name, server: options.Server, reread: options.RereadBearer}
	return b, b.adopt(options.Secrets)
}

func (b *bearer) adopt(secrets schema.SecretValues) error {
	token, err := headerText(b.server.Auth.Bearer, secrets)
	if err != nil {
		return fmt.Errorf("auth.bearer: %w", err)
	}
	if scheme, rest, found := strings.Cut(token, " "); found && strings.EqualFold(scheme, "Bearer") {
		token = strings.TrimSpace(rest) // a whole header value was stored
	}
	b.token.Store(&token)
	return nil
}

func (b *bearer) Token(context.Context) (string, error) { return *b.token.Load(), nil }

// Challenged looks for a newer token after a 401, as one that a helper makes tends to expire.
func (b *bearer) Challenged(ctx context.Context, token string, status int, header http.Header) error {
	if status == http.StatusUnauthorized && b.reread != nil && token == *b.token.Load() {
		value, err := b.reread(ctx)
		if err == nil && value != "" {
			err = b.adopt(schema.SecretValues{b.server.Auth.Bearer.Secret: value})
		}
		if err != nil {
			return fmt.Errorf("%w (it was not read again: %w)", b.Refused(ctx, token, status, header), err)
		}
	}
	if token != *b.token.Load() {
		return nil
	}
	return b.Refused(ctx, token, status, header)
}

func (b *bearer) Refused(_ context.Context, refused string, status int, _ http.Header) error {
	name, server := b.name, b.server
	secrets := server.Auth.Values()
	if refused == "" {
		secrets = []schema.Value{server.URL}
		for _, value := range server.Headers {
			secrets = append(secrets, value)
		}
	}
	switch names := schema.SecretNames(secrets); {
	case len(names) > 0:
		return fmt.Errorf(`server %q refused secret "%s" (HTTP %d); give it a valid value and run "duduclaw apply"`, name, strings.Join(names, `" or "`), status)
	case refused != "":
		return fmt.Errorf(`server %q refused its bearer token (HTTP %d); declare a valid one and run "duduclaw apply"`, name, status)
	}
	return fmt.Errorf(`server %q wants a sign-in (HTTP %d); declare auth: oauth: {} or auth: bearer: secret: "NAME" for it`, name, status)
}
