package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/schema/text"
)

// ErrRefused marks an error that is a provider's own answer.
var ErrRefused = errors.New("the provider refused")

// A providerError is an authorization server's answer that something failed.
type providerError struct {
	status  int    // 0 in a redirect
	code    string // empty unless the answer was an OAuth error
	message string
}

func (e *providerError) Error() string { return e.message }
func (*providerError) Unwrap() error   { return ErrRefused }

// newProviderError leaves out the secrets that were sent, which some providers quote.
func (s *Source) newProviderError(status int, code, description string, sent ...string) *providerError {
	if code == "" {
		return &providerError{status: status, message: fmt.Sprintf("the provider answered HTTP %d", status)}
	}
	message := describeRefusal(code, description, sent...)
	switch {
	case code == "invalid_target", strings.Contains(description, "AADSTS901001"), strings.Contains(description, "AADSTS901002"):
		message += `; set auth.oauth.resource to what the provider expects, or to "none"`
	case code == "invalid_scope":
		message += "; list the right ones in auth.oauth.scopes"
	case code == "invalid_client" && s.settings.ClientID != "":
		message += "; check client_id and client_auth under auth.oauth"
		if secret := cmp.Or(s.settings.ClientSecret.Secret, s.settings.PrivateKey.Secret); secret != "" {
			message += fmt.Sprintf(", and the secret %q", secret)
		}
	}
	return &providerError{status, code, message}
}

func describeRefusal(code, description string, secrets ...string) string {
	const longest = 300
	if description != "" {
		code += ": " + description
	}
	return "the provider answered " + text.Line(text.Clip(redact.ForLogs(nil, secrets...).Replace(code), longest))
}

// endsSignIn reports whether a failed refresh is a definite refusal, as opposed
// to an outage, a firewall or a mistake in the config, all of which may pass.
func (e *providerError) endsSignIn(client Client) bool {
	if e.status >= http.StatusInternalServerError || e.status == http.StatusTooManyRequests {
		return false
	}
	switch e.code {
	case "invalid_grant", "access_denied", "invalid_scope", "invalid_target", "unsupported_grant_type",
		"interaction_required", "login_required", "consent_required",
		"bad_refresh_token", "invalid_refresh_token", "token_revoked": // GitHub's and Slack's words for invalid_grant
		return true
	case "invalid_client", "unauthorized_client":
		return client.Dynamic // a declared client's secret can be put right
	}
	return false
}
