package oauth

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"duduclaw.dev/duduclaw/schema/reach"
)

const (
	// CallbackPath is where a provider sends the browser back to, unless a redirect URI is declared.
	CallbackPath = "/oauth/mcp/callback"
	// LoginLifetime is how long a person has to finish a login.
	LoginLifetime = 10 * time.Minute
)

// ErrStrayCallback marks an address that answers no login that is under way.
// It spends nothing, so the right address still works.
var ErrStrayCallback = errors.New("this address does not finish a login")

// A PendingLogin is an authorization request that awaits its answer, in any process.
type PendingLogin struct {
	ID      string  `json:"id"` // the digest of its state
	Account Account `json:"account"`
	Actor   string  `json:"actor,omitzero"` // who started it
	Terms
	Redirect    string    `json:"redirect"`
	Verifier    string    `json:"verifier"`
	SendsIssuer bool      `json:"sends_issuer,omitzero"`
	Started     time.Time `json:"started"`
}

// An Outcome describes a new sign-in. It holds no secret.
type Outcome struct {
	Issuer    string    `json:"issuer,omitzero"`
	Scopes    []string  `json:"scopes"`
	Expires   time.Time `json:"expires,omitzero"`
	Renewable bool      `json:"renewable"`
}

// Begin starts the authorization code grant, and returns the URL for a browser.
// The sign-in that exists, if any, stays as it is until Complete succeeds.
func (s *Source) Begin(ctx context.Context, redirect, actor string) (string, error) {
	terms, found, err := s.negotiateLogin(ctx, redirect)
	if err != nil {
		return "", err
	}
	var random [32]byte
	rand.Read(random[:])
	state := base64.RawURLEncoding.EncodeToString(random[:])
	login := &PendingLogin{
		ID: digest(state), Account: s.Account, Actor: actor, Terms: terms, Redirect: redirect,
		Verifier: oauth2.GenerateVerifier(), SendsIssuer: found.provider.SendsIssuer, Started: time.Now().UTC(),
	}
	config := oauth2.Config{ClientID: terms.Client.ID, RedirectURL: redirect, Endpoint: oauth2.Endpoint{AuthURL: terms.Endpoints.Authorization}}
	options := append(asOptions(s.authorizeParams(terms)), oauth2.S256ChallengeOption(login.Verifier))
	return config.AuthCodeURL(state, options...), s.Store.SavePendingLogin(ctx, login)
}

func (s *Source) negotiateLogin(ctx context.Context, redirect string) (Terms, *discovery, error) {
	seen, err := s.read(ctx)
	if err != nil {
		return Terms{}, nil, err
	}
	return s.negotiate(ctx, seen.signIn, redirect)
}

func (s *Source) authorizeParams(terms Terms) url.Values {
	params := url.Values{}
	for name, value := range s.settings.AuthorizeParams {
		params.Set(name, value)
	}
	setIfAny(params, "resource", terms.Resource)
	setIfAny(params, "scope", strings.Join(terms.Scopes, " "))
	return params
}

func asOptions(params url.Values) (options []oauth2.AuthCodeOption) {
	for name := range params {
		options = append(options, oauth2.SetAuthURLParam(name, params.Get(name)))
	}
	return options
}

// ParsePasted reads the browser's final address as a person pastes it.
func ParsePasted(pasted string) (*url.URL, error) {
	pasted = strings.Trim(pasted, " \t\r\n\"'<>")
	if beforeQuery, _, _ := strings.Cut(pasted, "?"); !strings.Contains(beforeQuery, "://") {
		pasted = "http://" + pasted // as address bars show it
	}
	address, err := reach.Parse(pasted)
	if err != nil {
		return nil, errors.New("that is not an address; copy all of it from the browser's address bar")
	}
	return address, nil
}

// Claim finds the login that the browser's final address answers, and spends
// its state. An address with no host is one that arrived at our own listener.
func Claim(ctx context.Context, store Store, callback *url.URL) (*PendingLogin, error) {
	query := callback.Query()
	if !query.Has("state") {
		if code := query.Get("error"); code != "" {
			return nil, &providerError{code: code, message: describeRefusal(code, query.Get("error_description"))}
		}
		return nil, fmt.Errorf("%w: it has no state; copy the whole address from the browser", ErrStrayCallback)
	}
	unknown := fmt.Errorf("%w: its state is unknown, used or more than 10 minutes old", ErrStrayCallback)
	login, err := store.PendingLogin(ctx, digest(query.Get("state")))
	if err != nil {
		return nil, err
	} else if login == nil || time.Since(login.Started) > LoginLifetime || time.Until(login.Started) > clockSkew {
		return nil, unknown
	}
	redirect, err := url.Parse(login.Redirect)
	if err != nil {
		return nil, err
	}
	if strings.TrimPrefix(callback.Path, "/") != strings.TrimPrefix(redirect.Path, "/") ||
		callback.Host != "" && reach.Origin(callback) != reach.Origin(redirect) {
		return nil, fmt.Errorf("%w: it should start with %s", ErrStrayCallback, login.Redirect)
	}
	if spent, err := store.SpendPendingLogin(ctx, login.ID); err != nil {
		return nil, err
	} else if !spent {
		return nil, unknown
	}
	return login, nil
}

// Complete finishes a claimed login with the provider's answer, and stores the sign-in.
func (s *Source) Complete(ctx context.Context, login *PendingLogin, answer url.Values) (Outcome, error) {
	// With the wrong issuer, not even the answer's error may be shown (RFC 9207).
	switch issuer := answer.Get("iss"); {
	case login.Account != s.Account || login.Binding != s.binding:
		return Outcome{}, errors.New("the server's URL or OAuth settings changed during the login; log in again")
	case answer.Has("iss") && login.Issuer != "" && issuer != login.Issuer:
		return Outcome{}, fmt.Errorf("the answer comes from the issuer %.200q, not %.200q, so it was not used", issuer, login.Issuer)
	case !answer.Has("iss") && login.SendsIssuer:
		return Outcome{}, errors.New("the answer does not name its issuer as the provider promises, so it was not used")
	case answer.Get("error") != "":
		return Outcome{}, s.newProviderError(0, answer.Get("error"), answer.Get("error_description"))
	case answer.Get("code") == "":
		return Outcome{}, errors.New("the provider's answer holds no code; log in again")
	}
	tokens, err := s.requestTokens(ctx, login.Terms, url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")},
		"redirect_uri": {login.Redirect}, "code_verifier": {login.Verifier},
	})
	if err != nil {
		return Outcome{}, err
	}
	return s.adopt(ctx, SignIn{Terms: login.Terms, Tokens: tokens})
}

// LoginAsClient runs the client credentials grant.
func (s *Source) LoginAsClient(ctx context.Context) (Outcome, error) {
	terms, _, err := s.negotiateLogin(ctx, "")
	if err != nil {
		return Outcome{}, err
	}
	tokens, err := s.requestAsClient(ctx, terms)
	if err != nil {
		return Outcome{}, err
	}
	return s.adopt(ctx, SignIn{Terms: terms, Tokens: tokens})
}

// NoteAnonymous records that the server works without a sign-in, until it asks
// for one. Tokens that are stored stay.
func (s *Source) NoteAnonymous(ctx context.Context) error {
	return s.update(ctx, func(signIn *SignIn) bool {
		if signIn.Binding == s.binding && signIn.Tokens.Access != "" {
			return false
		}
		*signIn = SignIn{Terms: Terms{Binding: s.binding}, Anonymous: true}
		return true
	})
}

// adopt replaces the stored sign-in.
func (s *Source) adopt(ctx context.Context, next SignIn) (Outcome, error) {
	err := s.update(ctx, func(signIn *SignIn) bool {
		next.Challenge = Challenge{URL: signIn.Challenge.URL, Metadata: signIn.Challenge.Metadata}
		*signIn = next
		return true
	})
	return Outcome{next.Issuer, next.Scopes, next.Tokens.Expires, s.renewable(&next)}, err
}
