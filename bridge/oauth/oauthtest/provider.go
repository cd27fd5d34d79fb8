// Package oauthtest is an authorization server and an MCP server that it
// protects, on loopback, for tests. It approves every login at once, rotates
// refresh tokens, and ends a whole grant when a spent one comes back.
package oauthtest

import (
	"bytes"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"
)

// An Object is a JSON object.
type Object = map[string]any

// Options say how a Provider differs from the usual. In an Object, a nil value removes the member.
type Options struct {
	Lifetime time.Duration // of access tokens, in whole seconds; default one hour
	Metadata Object        // laid over the provider's metadata
	Resource Object        // laid over the MCP server's
	Reply    Object        // laid over each reply that holds tokens
	MCP      http.Handler  // what is protected; by default a server with the tool "whoami"
}

// A Provider is the two servers.
type Provider struct {
	Issuer string // the authorization server's URL
	URL    string // the MCP endpoint

	t       testing.TB
	options Options

	mu        sync.Mutex
	requests  []Request
	overrides map[string]http.HandlerFunc
	codes     map[string]*grant
	refresh   map[string]*grant // with the spent ones
	access    map[string]accessToken
	grants    int
	reuses    int
	scope     string // that the MCP server requires
}

// A Request is one that either server received.
type Request struct {
	Header http.Header
	Form   url.Values // the query and a form in the body
	Body   []byte
	path   string
}

type grant struct {
	number  int
	asked   url.Values
	refresh string // the one that has not been spent
	revoked bool
}

type accessToken struct {
	*grant
	expires time.Time
}

// Start starts a Provider that ends with the test.
func Start(t testing.TB, options Options) *Provider {
	if options.Lifetime == 0 {
		options.Lifetime = time.Hour
	}
	p := &Provider{t: t, options: options, overrides: map[string]http.HandlerFunc{},
		codes: map[string]*grant{}, refresh: map[string]*grant{}, access: map[string]accessToken{}}
	p.Issuer = p.listen(map[string]http.HandlerFunc{
		"/.well-known/oauth-authorization-server": p.Metadata,
		"/register": p.register, "/authorize": p.authorize, "/device": p.device, "/token": p.Token,
	})
	p.URL = p.listen(map[string]http.HandlerFunc{
		"/.well-known/oauth-protected-resource/mcp": p.ResourceMetadata, "/mcp": p.protected,
	}) + "/mcp"
	return p
}

func (p *Provider) listen(routes map[string]http.HandlerFunc) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut body fails below
		r.Body = io.NopCloser(bytes.NewReader(body))
		_ = r.ParseForm() // so does a bad form
		r.Body = io.NopCloser(bytes.NewReader(body))
		p.mu.Lock()
		p.requests = append(p.requests, Request{r.Header, r.Form, body, r.URL.Path})
		handler := p.overrides[r.URL.Path]
		p.mu.Unlock()
		if handler == nil {
			handler = routes[r.URL.Path]
		}
		if handler == nil {
			handler = http.NotFound
		}
		handler(w, r)
	}))
	p.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// Override has handler answer a path of both servers. A nil handler undoes that.
func (p *Provider) Override(path string, handler http.HandlerFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.overrides[path] = handler
}

// Requests lists those made so far to a path, such as "/token", "/register" or "/mcp".
func (p *Provider) Requests(path string) (requests []Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.requests {
		if request.path == path {
			requests = append(requests, request)
		}
	}
	return requests
}

// Reuses counts the refresh tokens that were sent after they had been spent.
func (p *Provider) Reuses() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reuses
}

// Expire makes the MCP server refuse every access token issued so far.
func (p *Provider) Expire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.access)
}

// Revoke ends every grant made so far.
func (p *Provider) Revoke() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.access)
	clear(p.refresh)
}

// Approve plays the person at an authorization URL, and returns the address
// that the browser is sent back to, without going there.
func (p *Provider) Approve(authorizationURL string) string {
	p.t.Helper()
	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Get(authorizationURL)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusFound {
		p.t.Fatalf("the provider answered %s to %s", response.Status, authorizationURL)
	}
	return response.Header.Get("Location")
}

// Metadata serves the provider's metadata.
func (p *Provider) Metadata(w http.ResponseWriter, _ *http.Request) {
	WriteJSON(w, http.StatusOK, Object{
		"issuer": p.Issuer, "authorization_endpoint": p.Issuer + "/authorize", "token_endpoint": p.Issuer + "/token",
		"registration_endpoint": p.Issuer + "/register", "device_authorization_endpoint": p.Issuer + "/device",
		"code_challenge_methods_supported": []string{"S256"}, "authorization_response_iss_parameter_supported": true,
	}, p.options.Metadata)
}

func (p *Provider) register(w http.ResponseWriter, _ *http.Request) {
	WriteJSON(w, http.StatusCreated, Object{"client_id": "client-" + rand.Text(), "token_endpoint_auth_method": "none"})
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	answer := url.Values{"code": {p.newCode(r.Form)}, "state": r.Form["state"], "iss": {p.Issuer}}
	http.Redirect(w, r, r.Form.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

func (p *Provider) device(w http.ResponseWriter, r *http.Request) {
	WriteJSON(w, http.StatusOK, Object{"device_code": p.newCode(r.Form), "user_code": "WXYZ-1234",
		"verification_uri": p.Issuer + "/activate", "expires_in": 600, "interval": 1})
}

func (p *Provider) newCode(asked url.Values) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	code := "code-" + rand.Text()
	p.codes[code] = p.newGrant(asked)
	return code
}

func (p *Provider) newGrant(asked url.Values) *grant {
	p.grants++
	return &grant{number: p.grants, asked: asked}
}

// Token is the token endpoint.
func (p *Provider) Token(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.redeem(r.Form)
	if g == nil || g.asked.Get("resource") != r.Form.Get("resource") {
		WriteJSON(w, http.StatusBadRequest, Object{"error": "invalid_grant"})
		return
	}
	token := "access-" + rand.Text()
	p.access[token] = accessToken{g, time.Now().Add(p.options.Lifetime)}
	reply := Object{"access_token": token, "token_type": "Bearer", "expires_in": p.options.Lifetime.Seconds()}
	if r.Form.Get("grant_type") != "client_credentials" {
		g.refresh = "refresh-" + rand.Text()
		p.refresh[g.refresh], reply["refresh_token"] = g, g.refresh
	}
	WriteJSON(w, http.StatusOK, reply, p.options.Reply)
}

// redeem returns the grant that a token request proves, or nil.
func (p *Provider) redeem(form url.Values) *grant {
	switch form.Get("grant_type") {
	case "client_credentials":
		return p.newGrant(form)
	case "refresh_token":
		g := p.refresh[form.Get("refresh_token")]
		if g != nil && g.refresh != form.Get("refresh_token") {
			p.reuses++
			g.revoked = true
		}
		if g == nil || g.revoked {
			return nil
		}
		return g
	}
	code := form.Get("code") + form.Get("device_code")
	g := p.codes[code]
	delete(p.codes, code)
	if g != nil && strings.HasPrefix(form.Get("grant_type"), "authorization") &&
		(g.asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) ||
			g.asked.Get("redirect_uri") != form.Get("redirect_uri")) {
		return nil
	}
	return g
}

// WriteJSON answers with the objects laid over one another.
func WriteJSON(w http.ResponseWriter, status int, objects ...Object) {
	merged := Object{}
	for _, object := range objects {
		maps.Copy(merged, object)
	}
	maps.DeleteFunc(merged, func(_ string, value any) bool { return value == nil })
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, merged) // the client may have gone
}

// Answer is a handler that always gives the same JSON.
func Answer(status int, object Object) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { WriteJSON(w, status, object) }
}
