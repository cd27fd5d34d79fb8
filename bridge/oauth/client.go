package oauth

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

const registerByHand = "register a client with the provider, which may have to approve it, and declare its client_id under auth.oauth"

// chooseClient takes the declared client, else the declared metadata document, else registers one.
func (s *Source) chooseClient(ctx context.Context, last *SignIn, provider *providerMetadata, scopes []string, redirect string) (Client, error) {
	switch id := s.settings.ClientID; {
	case id != "" && id == last.Client.ID && s.settings.Issuer == "" && s.settings.Token == "" &&
		last.Issuer != "" && !sameIssuer(last.Issuer, provider.Issuer):
		return Client{}, fmt.Errorf("%s now names the provider %.200q, but its client belongs to %.200q; "+
			"if the change is right, declare the new one as auth.oauth.issuer", s.Account.Server, provider.Issuer, last.Issuer)
	case id != "":
		return Client{ID: id, Auth: s.declaredAuth(provider)}, nil
	case s.settings.ClientMetadataURL != "" && provider.ClientDocuments:
		return Client{ID: s.settings.ClientMetadataURL, Auth: s.declaredAuth(provider)}, nil
	// Providers prune registrations, and say so only in the browser. So one is
	// used again only while a live token shows that it exists.
	case last.Client.Dynamic && last.Binding == s.binding && last.Issuer == provider.Issuer && last.Client.Redirect == redirect &&
		last.Tokens.live(time.Now()) && !last.Tokens.Rejected && last.Outage.Failures == 0 &&
		(!s.settings.RegisterScopes || slices.Equal(scopes, last.Scopes)):
		return last.Client, nil
	case provider.Registration == "":
		return Client{}, errors.New("the provider does not let clients register themselves; " + registerByHand)
	}
	return s.register(ctx, provider, scopes, redirect)
}

func (s *Source) declaredAuth(provider *providerMetadata) schema.ClientAuth {
	switch {
	case s.settings.PrivateKey != schema.Value{}:
		return schema.ClientAuthJWT
	case s.settings.ClientSecret != schema.Value{}:
		return provider.prefer(schema.ClientAuthBasic, schema.ClientAuthPost)
	}
	return schema.ClientAuthNone
}

// prefer returns the first of methods that the provider lists, else the first.
func (p *providerMetadata) prefer(methods ...schema.ClientAuth) schema.ClientAuth {
	return methods[max(0, slices.IndexFunc(methods, func(method schema.ClientAuth) bool { return slices.Contains(p.ClientAuths, method) }))]
}

// A registration is kept minimal, as some providers refuse a member that they do not know (RFC 7591).
type registration struct {
	Name            string            `json:"client_name"`
	ApplicationType string            `json:"application_type"`
	Redirects       []string          `json:"redirect_uris,omitempty"`
	Grants          []string          `json:"grant_types"`
	Responses       []string          `json:"response_types"`
	Auth            schema.ClientAuth `json:"token_endpoint_auth_method"`
	Scope           string            `json:"scope,omitzero"`
}

func (s *Source) newRegistration(provider *providerMetadata, scopes []string, redirect string) registration {
	r := registration{
		Name: "DuDuClaw", ApplicationType: "native", Grants: []string{deviceGrant},
		Auth: cmp.Or(s.settings.ClientAuth, provider.prefer(schema.ClientAuthNone, schema.ClientAuthBasic, schema.ClientAuthPost)),
	}
	if target, err := reach.Parse(redirect); err == nil {
		r.Redirects, r.Grants, r.Responses = []string{redirect}, []string{"authorization_code"}, []string{"code"}
		if !reach.IsLoopback(target.Hostname()) {
			r.ApplicationType = "web"
		}
	}
	if provider.Grants == nil || slices.Contains(provider.Grants, "refresh_token") {
		r.Grants = append(r.Grants, "refresh_token")
	}
	if s.settings.RegisterScopes {
		r.Scope = strings.Join(scopes, " ")
	}
	return r
}

func (s *Source) register(ctx context.Context, provider *providerMetadata, scopes []string, redirect string) (Client, error) {
	asked := s.newRegistration(provider, scopes, redirect)
	var reply struct {
		ID          string            `json:"client_id"`
		Secret      string            `json:"client_secret"`
		Auth        schema.ClientAuth `json:"token_endpoint_auth_method"`
		Error       string            `json:"error"`
		Description string            `json:"error_description"`
	}
	status, body, err := s.postJSON(ctx, provider.Registration, asked)
	if err != nil {
		return Client{}, fmt.Errorf("cannot register with the provider: %w", err)
	}
	if json.Unmarshal(body, &reply) != nil || reply.ID == "" || status >= http.StatusMultipleChoices {
		advice := registerByHand
		if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
			advice = "try again later"
		} else if reply.Error == "invalid_redirect_uri" {
			advice = "set auth.oauth.redirect_uri to one that it accepts, such as one on localhost"
		}
		return Client{}, fmt.Errorf("cannot register: %w; %s", s.newProviderError(status, reply.Error, reply.Description), advice)
	}

	client := Client{ID: reply.ID, Secret: reply.Secret, Auth: cmp.Or(reply.Auth, asked.Auth), Dynamic: true, Redirect: redirect}
	if reply.Secret == "" {
		client.Auth = schema.ClientAuthNone
	} else if reply.Auth == "" && asked.Auth == schema.ClientAuthNone && !slices.Contains(provider.ClientAuths, asked.Auth) {
		client.Auth = schema.ClientAuthBasic // the default of RFC 7591
	}
	return client, nil
}

func (s *Source) postJSON(ctx context.Context, address string, value any) (status int, reply []byte, err error) {
	body, err := json.Marshal(value)
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return 0, nil, egress.Scrub(err)
	}
	request.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}}
	response, err := egress.Do(s.HTTP, request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = readDocument(response.Body, request.URL)
	return response.StatusCode, reply, err
}
