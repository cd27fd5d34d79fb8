package oauth

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// A Challenge is what a server asked for when it answered 401 or 403.
type Challenge struct {
	URL      string   `json:"url"`               // the digest of the server's
	Metadata string   `json:"metadata,omitzero"` // where its protected-resource metadata is
	Scopes   []string `json:"scopes,omitempty"`
}

// Challenged takes in a 401 or 403 to a request that carried token. It returns
// nil if there is now a better token to try.
func (s *Source) Challenged(ctx context.Context, token string, status int, header http.Header) error {
	return s.answer(ctx, token, status, header, true)
}

// Refused is Challenged for a request that will not be sent again, and so buys no refresh.
func (s *Source) Refused(ctx context.Context, token string, status int, header http.Header) error {
	return s.answer(ctx, token, status, header, false)
}

func (s *Source) answer(ctx context.Context, token string, status int, header http.Header, mayRenew bool) error {
	params := bearerParams(header)
	challenge := s.challengeOf(params)
	lacksScope := params["error"] == "insufficient_scope"
	unauthorized := status == http.StatusUnauthorized && !lacksScope

	seen, err := s.read(ctx)
	if err != nil {
		return err
	}
	if seen.token != "" && seen.token != token {
		return nil
	}
	record := func(signIn *SignIn) bool { return s.record(signIn, challenge, token, unauthorized) }
	if trial := *seen.signIn; record(&trial) {
		if err := s.update(ctx, record); err != nil {
			return err
		}
	}
	switch {
	case token != "" && (lacksScope || !unauthorized && len(without(challenge.Scopes, seen.signIn.Scopes)) > 0):
		return s.scopeError(challenge.Scopes, seen.signIn.Scopes)
	case token != "" && !unauthorized:
		return fmt.Errorf("%s answered HTTP %d: the account that is signed in may not do this", s.Account.Server, status)
	case mayRenew && s.renewable(seen.signIn):
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case result := <-s.startRenewal(ctx, token):
			if result.Err != nil {
				return result.Err
			}
		}
	}
	return s.afterRefusal(token)
}

// record notes a challenge for the next login, and reports whether that changed anything.
func (s *Source) record(signIn *SignIn, challenge Challenge, token string, unauthorized bool) bool {
	last, rejected, anonymous := signIn.Challenge, signIn.Tokens.Rejected, signIn.Anonymous
	signIn.Challenge = challenge.after(last)
	if signIn.Binding == s.binding {
		signIn.Anonymous = false
		if unauthorized && token != "" && token == signIn.Tokens.Access && !s.renewable(signIn) {
			signIn.Tokens.Rejected = true
		}
	}
	next := signIn.Challenge
	return next.URL != last.URL || next.Metadata != last.Metadata || !slices.Equal(next.Scopes, last.Scopes) ||
		rejected != signIn.Tokens.Rejected || anonymous != signIn.Anonymous
}

// afterRefusal says why there is no better token than the refused one, if there is none.
func (s *Source) afterRefusal(refused string) error {
	seen := s.seen.Load()
	switch status := inspect(seen.signIn, s.binding, s.settings.Grant); {
	case seen.token != "" && seen.token != refused:
		return nil
	case status.NeedsLogin:
		return &loginError{s.Account, status.Reason}
	case status.Retrying:
		return s.outageError(seen.signIn.Outage)
	}
	return fmt.Errorf("%s refuses the tokens that its provider issues; check resource and scopes under auth.oauth, then run %q",
		s.Account.Server, s.Account.LoginCommand())
}

func (s *Source) scopeError(wanted, have []string) error {
	if missing := without(wanted, have); len(missing) > 0 {
		wanted = missing
	}
	names := strings.Join(wanted, " ")
	switch {
	case len(wanted) == 0:
		return fmt.Errorf("%s wants a scope that it does not name; list what it needs in auth.oauth.scopes, apply, and run %q",
			s.Account.Server, s.Account.LoginCommand())
	case s.settings.Scopes != nil && len(without(wanted, s.settings.Scopes)) > 0:
		return fmt.Errorf("%s wants the scope %q for this; add it to auth.oauth.scopes, apply, and run %q",
			s.Account.Server, names, s.Account.LoginCommand())
	}
	return &loginError{s.Account, fmt.Sprintf("this call wants the scope %q", names)}
}

func (s *Source) challengeOf(params map[string]string) Challenge {
	return Challenge{URL: s.binding.URL, Metadata: params["resource_metadata"], Scopes: union(strings.Fields(params["scope"]))}
}

// after adds to c what an earlier challenge of the same server said.
func (c Challenge) after(earlier Challenge) Challenge {
	if earlier.URL == c.URL {
		c.Scopes = union(earlier.Scopes, c.Scopes)
		if c.Metadata == "" {
			c.Metadata = earlier.Metadata
		}
	}
	return c
}

// bearerParams reads the parameters of the Bearer challenge (RFC 9110, 11.6.1).
func bearerParams(header http.Header) map[string]string {
	params := map[string]string{}
	for _, rest := range header.Values("WWW-Authenticate") {
		for bearer := false; rest != ""; {
			rest = strings.TrimLeft(rest, ", \t")
			var name string
			name, rest = cutAny(rest, "=, \t")
			rest = strings.TrimLeft(rest, " \t")
			if !strings.HasPrefix(rest, "=") {
				bearer = strings.EqualFold(name, "Bearer")
				continue
			}
			var value string
			value, rest = cutValue(strings.TrimLeft(rest, "= \t"))
			if bearer {
				params[strings.ToLower(name)] = strings.ToValidUTF8(value, "")
			}
		}
	}
	return params
}

func cutAny(text, stops string) (before, rest string) {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return text[:i], text[i:]
	}
	return text, ""
}

func cutValue(text string) (value, rest string) {
	if !strings.HasPrefix(text, `"`) {
		return cutAny(text, ", \t")
	}
	var unquoted []byte
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return string(unquoted), text[i+1:]
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		unquoted = append(unquoted, text[i])
	}
	return string(unquoted), ""
}
