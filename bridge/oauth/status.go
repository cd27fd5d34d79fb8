package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/text"
)

// ErrNeedsLogin marks an error that only a login cures.
var ErrNeedsLogin = errors.New("a login is needed")

type loginError struct {
	account Account
	reason  string
}

func (e *loginError) Error() string {
	return fmt.Sprintf("%s needs a sign-in for %s (%s); run %q", e.account.Server, e.account.Agent, e.reason, e.account.LoginCommand())
}

func (*loginError) Unwrap() error { return ErrNeedsLogin }

// A Status says how a sign-in is doing. It holds no secret.
type Status struct {
	NeedsLogin bool
	Retrying   bool // token requests fail, and are being tried again
	Reason     string
}

// Inspect judges a stored sign-in, which may be nil, against its declaration.
// Without the secrets, it takes a secret URL to be unchanged.
func Inspect(signIn *SignIn, server schema.Server, secrets schema.SecretValues) Status {
	signIn = cmp.Or(signIn, &SignIn{})
	binding := bind(server, secrets)
	binding.URL = cmp.Or(binding.URL, signIn.Binding.URL)
	return inspect(signIn, binding, server.Auth.OAuth.Grant)
}

func inspect(signIn *SignIn, binding Binding, grant schema.OAuthGrant) Status {
	tokens, bound := signIn.Tokens, signIn.Binding == binding
	switch {
	case bound && signIn.Outage.Failures > 0:
		return Status{Retrying: true, Reason: "retrying: " + signIn.Outage.Reason}
	case grant == schema.GrantClient:
		return Status{Reason: "signs in with its client credentials"}
	case !bound && tokens.Access != "":
		return Status{NeedsLogin: true, Reason: "its URL or OAuth settings have changed since the last login"}
	case bound && signIn.Ended != "":
		return Status{NeedsLogin: true, Reason: signIn.Ended}
	case bound && signIn.Anonymous:
		return Status{Reason: "the server asks for no sign-in"}
	case tokens.Access == "":
		return Status{NeedsLogin: true, Reason: "not signed in"}
	case tokens.Rejected:
		return Status{NeedsLogin: true, Reason: "the server refuses the token, and there is no refresh token"}
	case tokens.Refresh == "" && !tokens.live(time.Now()):
		return Status{NeedsLogin: true, Reason: "the token has expired, and there is no refresh token"}
	}
	reason := "signed in"
	if tokens.Refresh == "" && !tokens.Expires.IsZero() {
		reason += " until " + tokens.Expires.UTC().Format(time.RFC3339)
	}
	if missing := without(signIn.Challenge.Scopes, signIn.Scopes); len(missing) > 0 {
		reason += "; a call wanted the further scope " + text.Line(strings.Join(missing, " "))
	}
	return Status{Reason: reason}
}
