package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

// ErrNoProvider means that a server neither asked for a token nor names a provider.
var ErrNoProvider = errors.New("the server does not ask for OAuth")

// providerMetadata is what an authorization server says about itself (RFC 8414).
type providerMetadata struct {
	Issuer string `json:"issuer"`
	schema.Endpoints
	Scopes           []string            `json:"scopes_supported"`
	Grants           []string            `json:"grant_types_supported"`
	ChallengeMethods []string            `json:"code_challenge_methods_supported"`
	ClientAuths      []schema.ClientAuth `json:"token_endpoint_auth_methods_supported"`
	ClientDocuments  bool                `json:"client_id_metadata_document_supported"`
	SendsIssuer      bool                `json:"authorization_response_iss_parameter_supported"`
}

// A discovery is what a server and its provider say today.
type discovery struct {
	resource resourceMetadata
	provider providerMetadata
}

// negotiate discovers afresh, and settles the terms of a new sign-in in the light of the last.
func (s *Source) negotiate(ctx context.Context, last *SignIn, redirect string) (Terms, *discovery, error) {
	challenge, status, err := s.probe(ctx)
	if err != nil {
		return Terms{}, nil, err
	}
	challenge = challenge.after(last.Challenge)
	found := &discovery{}
	if found.resource, err = s.findResource(ctx, challenge); err != nil {
		return Terms{}, nil, err
	}
	terms := Terms{Binding: s.binding}
	if terms.Resource, err = s.chooseResource(found.resource.Resource); err != nil {
		return Terms{}, nil, err
	}
	if found.provider, err = s.findProvider(ctx, found.resource.Issuers); err != nil {
		asked := status == http.StatusUnauthorized || status == http.StatusForbidden || last.Challenge.URL == s.binding.URL
		if errors.Is(err, errNoDocument) && !asked && len(found.resource.Issuers) == 0 && s.settings.Issuer == "" {
			err = ErrNoProvider
		}
		return Terms{}, nil, err
	}
	if err := s.checkProvider(&found.provider); err != nil {
		return Terms{}, nil, err
	}
	terms.Issuer, terms.Endpoints = found.provider.Issuer, found.provider.Endpoints
	var earlier []string
	if last.Binding == s.binding && last.Issuer == terms.Issuer {
		earlier = last.Scopes
	}
	terms.Scopes = s.chooseScopes(earlier, challenge.Scopes, found)
	terms.Client, err = s.chooseClient(ctx, last, &found.provider, terms.Scopes, redirect)
	return terms, found, err
}

// findProvider reads the metadata of the first of issuers that has any. A
// server that names none is taken to be its own provider, as it was until 2025.
func (s *Source) findProvider(ctx context.Context, issuers []string) (providerMetadata, error) {
	declared, pinned := s.settings.Endpoints, s.settings.Issuer
	if _, entry := s.entryPoint(declared); entry != "" && declared.Token != "" {
		return providerMetadata{Issuer: pinned, ChallengeMethods: []string{"S256"}, ClientDocuments: true}, nil
	}
	const mostIssuers = 4
	issuers = issuers[:min(len(issuers), mostIssuers)]
	if pinned != "" {
		// What the pinned issuer's own origin says counts before what another says in its name.
		own := slices.DeleteFunc(slices.Clone(issuers), func(issuer string) bool { return originOf(issuer) != originOf(pinned) })
		issuers = union(own, []string{pinned}, issuers)
	} else if len(issuers) == 0 {
		issuers = []string{reach.Origin(s.url)}
	}
	var unusable error
	for _, issuer := range issuers {
		metadata, err := s.fetchProvider(ctx, issuer)
		switch expected := cmp.Or(pinned, issuer); {
		case errors.Is(err, errNoDocument):
		case errors.Is(err, errMalformed):
			unusable = cmp.Or(unusable, fmt.Errorf("cannot use the provider's metadata: %w", err))
		case err != nil:
			return metadata, fmt.Errorf("cannot read the provider's metadata: %w", err)
		case sameIssuer(metadata.Issuer, expected):
			return metadata, nil
		default:
			unusable = cmp.Or(unusable, fmt.Errorf("the provider's metadata names the issuer %.200q where %.200q was expected; "+
				"if you trust it, declare it as auth.oauth.issuer", metadata.Issuer, expected))
		}
	}
	return providerMetadata{}, cmp.Or(unusable, fmt.Errorf("cannot find the metadata of the provider %.200q (%w); "+
		"declare its issuer or its endpoints under auth.oauth, or use auth.bearer", issuers[0], errNoDocument))
}

func (s *Source) fetchProvider(ctx context.Context, issuer string) (providerMetadata, error) {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	parsed, err := s.checkURL(issuer)
	if err != nil {
		return providerMetadata{}, err
	}
	origin, path := reach.Origin(parsed), strings.TrimSuffix(parsed.EscapedPath(), "/")
	places := []string{origin + oauth + path, origin + openID + path, origin + path + openID}
	return fetchFirst(ctx, s, places, func(m providerMetadata) bool { return m.Issuer != "" })
}

// checkProvider lays the declared endpoints over those found, and checks that the grant can work safely.
func (s *Source) checkProvider(provider *providerMetadata) error {
	declared, found := s.settings.Endpoints, provider.Endpoints
	provider.Endpoints = schema.Endpoints{
		Authorization: cmp.Or(declared.Authorization, found.Authorization),
		Token:         cmp.Or(declared.Token, found.Token),
		Registration:  cmp.Or(declared.Registration, found.Registration),
		Device:        cmp.Or(declared.Device, found.Device),
	}
	name, entry := s.entryPoint(provider.Endpoints)
	for _, endpoint := range [][2]string{{name, entry}, {"token_endpoint", provider.Token}} {
		if endpoint[1] == "" {
			return fmt.Errorf("the provider names no %s; choose another auth.oauth.grant, or declare the endpoint there", endpoint[0])
		} else if _, err := s.checkURL(endpoint[1]); err != nil {
			return fmt.Errorf("the provider's %s cannot be used: %w", endpoint[0], err)
		}
	}
	switch methods := provider.ChallengeMethods; {
	case s.grant() != schema.GrantCode, slices.Contains(methods, "S256"), methods == nil && s.settings.AssumePKCE:
		return nil
	case methods == nil:
		return errors.New("the provider does not say that it supports PKCE; if it does, as Entra and Cognito do, set auth.oauth.assume_pkce")
	}
	return errors.New("the provider does not offer PKCE with S256, without which a login is not safe; use another grant or auth.bearer")
}

func (s *Source) grant() schema.OAuthGrant { return cmp.Or(s.settings.Grant, schema.GrantCode) }

// entryPoint is the endpoint at which the declared grant starts.
func (s *Source) entryPoint(endpoints schema.Endpoints) (name, address string) {
	switch s.grant() {
	case schema.GrantDevice:
		return "device_authorization_endpoint", endpoints.Device
	case schema.GrantClient:
		return "token_endpoint", endpoints.Token
	}
	return "authorization_endpoint", endpoints.Authorization
}

// checkURL applies the server's egress rules to a URL that another party named.
func (s *Source) checkURL(address string) (*url.URL, error) {
	parsed, err := reach.Parse(address)
	if err != nil {
		return nil, errors.New("it is not an http or https URL")
	}
	return parsed, s.rules.CheckURL(parsed)
}

func originOf(address string) string {
	if parsed, err := reach.Parse(address); err == nil {
		return reach.Origin(parsed)
	}
	return ""
}

// sameIssuer overlooks a final slash, on which real providers contradict themselves.
func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }
