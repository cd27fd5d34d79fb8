package oauth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
	"duduclaw.dev/duduclaw/schema/text"
)

const maxDocument = 1 << 20

var (
	errNoDocument = errors.New("no such document")
	errMalformed  = errors.New("the document is malformed")
)

// resourceMetadata is what a server says about itself (RFC 9728).
type resourceMetadata struct {
	Resource string   `json:"resource"`
	Issuers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported"`
}

// probe asks the server for its challenge, by listing tools without a token.
// Some servers look at a request's era before its token, so it tries both.
func (s *Source) probe(ctx context.Context) (challenge Challenge, status int, err error) {
	const list = `{"jsonrpc":"2.0","id":1,"method":"tools/list"`
	if s.Server.Transport == schema.TransportSSE {
		return s.ask(ctx, http.MethodGet, "", http.Header{})
	}
	if challenge, status, err = s.ask(ctx, http.MethodPost, list+"}", http.Header{}); status != http.StatusBadRequest {
		return challenge, status, err
	}
	modern := fmt.Sprintf(`%s,"params":{"_meta":{%q:%q,%q:{}}}}`, list, wire.MetaProtocolVersion, wire.ModernVersion, wire.MetaClientCapabilities)
	return s.ask(ctx, http.MethodPost, modern, http.Header{"Mcp-Protocol-Version": {wire.ModernVersion}, "Mcp-Method": {wire.MethodListTools}})
}

func (s *Source) ask(ctx context.Context, method, body string, header http.Header) (challenge Challenge, status int, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.url.String(), strings.NewReader(body))
	if err != nil {
		return challenge, 0, egress.Scrub(err)
	}
	request.Header = header
	header.Set("Accept", "application/json, text/event-stream")
	header.Set("Content-Type", "application/json")
	for name, value := range s.Server.Headers {
		resolved, err := s.Secrets.Resolve(value)
		if err != nil {
			return challenge, 0, err
		}
		header.Set(name, strings.TrimSpace(resolved))
	}
	response, err := egress.Do(&http.Client{Transport: s.HTTP.Transport, CheckRedirect: egress.StayOnOrigin}, request)
	if err != nil {
		return challenge, 0, fmt.Errorf("cannot reach %s: %w", s.Account.Server, err)
	}
	defer response.Body.Close()
	return s.challengeOf(bearerParams(response.Header)), response.StatusCode, nil
}

// findResource returns the zero metadata if the server publishes none. It
// looks only on the server's own origin, wherever a challenge points.
func (s *Source) findResource(ctx context.Context, challenge Challenge) (resourceMetadata, error) {
	root := reach.Origin(s.url) + "/.well-known/oauth-protected-resource"
	places := []string{root + strings.TrimSuffix(s.url.EscapedPath(), "/"), root}
	if named, err := s.url.Parse(challenge.Metadata); challenge.Metadata != "" && err == nil && reach.Origin(named) == reach.Origin(s.url) {
		places = slices.Insert(places, 0, named.String())
	}
	metadata, err := fetchFirst(ctx, s, places, func(m resourceMetadata) bool { return len(m.Issuers) > 0 })
	declared := s.settings.Issuer != "" || s.settings.Token != ""
	if err == nil || errors.Is(err, errNoDocument) || errors.Is(err, errMalformed) && declared {
		return metadata, nil
	}
	return metadata, fmt.Errorf("cannot read the metadata of %s: %w", s.Account.Server, err)
}

// fetchFirst returns the first useful document. A malformed one counts only if there is no other.
func fetchFirst[T any](ctx context.Context, s *Source, places []string, useful func(T) bool) (none T, err error) {
	var malformed error
	for _, place := range slices.Compact(places) {
		var document T
		switch err := s.fetch(ctx, place, &document); {
		case err == nil && useful(document):
			return document, nil
		case errors.Is(err, errMalformed):
			malformed = cmp.Or(malformed, err)
		case err != nil && !errors.Is(err, errNoDocument):
			return none, err
		}
	}
	return none, cmp.Or(malformed, errNoDocument)
}

// chooseResource returns the resource parameter, exactly as it was declared or published.
func (s *Source) chooseResource(published string) (string, error) {
	secretURL := s.Server.URL.Secret != ""
	switch {
	case s.settings.Resource == schema.NoResource:
		return "", nil
	case s.settings.Resource != "":
		return s.settings.Resource, nil
	case published == "" && secretURL:
		return reach.Origin(s.url), nil
	case published == "":
		return reach.Origin(s.url) + s.url.EscapedPath(), nil
	}
	resource, err := url.Parse(published)
	if err == nil && reach.Origin(resource) == reach.Origin(s.url) &&
		strings.HasPrefix(s.url.Path+"/", strings.TrimSuffix(resource.Path, "/")+"/") {
		return published, nil
	}
	if err == nil && secretURL {
		published = reach.Origin(resource) + "/…"
	}
	const longest = 200
	return "", fmt.Errorf("the metadata of %s is for another resource, %q; if that is right, declare it as auth.oauth.resource",
		s.Account.Server, text.Clip(published, longest))
}

// fetch reads a public JSON document. Many sites answer any unknown path with
// a page or a 401, so those count as errNoDocument too.
func (s *Source) fetch(ctx context.Context, address string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return egress.Scrub(err)
	}
	request.Header.Set("Accept", "application/json")
	response, err := egress.Do(egress.Retrying(s.HTTP), request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if status := response.StatusCode; status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		return fmt.Errorf("%s answered HTTP %d", reach.Origin(request.URL), status)
	} else if status != http.StatusOK {
		return errNoDocument
	}
	body, err := readDocument(response.Body, request.URL)
	if err != nil {
		return err
	} else if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return errNoDocument
	}
	if err := json.Unmarshal(body, into); err != nil {
		const longest = 200
		return fmt.Errorf("%w (%s); declare the provider's endpoints under auth.oauth", errMalformed, text.Line(text.Clip(err.Error(), longest)))
	}
	return nil
}

func readDocument(body io.Reader, from *url.URL) ([]byte, error) {
	document, err := io.ReadAll(io.LimitReader(body, maxDocument+1))
	if len(document) > maxDocument {
		return nil, fmt.Errorf("%s sent a document of more than 1 MiB", reach.Origin(from))
	}
	return document, err
}
