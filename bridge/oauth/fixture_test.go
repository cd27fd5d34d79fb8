package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/schema"
)

const (
	testRedirect = "http://127.0.0.1:9/oauth/mcp/callback"
	metadataPath = "/.well-known/oauth-authorization-server"
	resourcePath = "/.well-known/oauth-protected-resource/mcp"
)

type object = oauthtest.Object

// A memoryStore holds one account.
type memoryStore struct {
	lock sync.Mutex

	mu      sync.Mutex
	signIn  *SignIn
	logins  map[string]*PendingLogin
	reads   int
	failure error
	shared  bool
}

func (m *memoryStore) Shared() bool { return m.shared }

func (m *memoryStore) SignIn(context.Context, Account, *SignIn) (*SignIn, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reads++
	return m.signIn, m.failure
}

func (m *memoryStore) SaveSignIn(_ context.Context, _ Account, signIn *SignIn) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure == nil {
		signIn.Revision, m.signIn = rand.Text(), signIn
	}
	return m.failure
}

func (m *memoryStore) LockSignIn(context.Context, Account) (func(), error) {
	m.lock.Lock()
	return m.lock.Unlock, nil
}

func (m *memoryStore) SavePendingLogin(_ context.Context, login *PendingLogin) error {
	m.logins[login.ID] = login
	return nil
}

func (m *memoryStore) PendingLogin(_ context.Context, id string) (*PendingLogin, error) {
	return m.logins[id], nil
}

func (m *memoryStore) SpendPendingLogin(_ context.Context, id string) (bool, error) {
	defer delete(m.logins, id)
	return m.logins[id] != nil, nil
}

func (m *memoryStore) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = err
}

func (m *memoryStore) edit(change func(*SignIn)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	next := *m.signIn
	change(&next)
	m.signIn = &next
}

type fixture struct {
	*oauthtest.Provider
	t       *testing.T
	store   *memoryStore
	server  schema.Server
	secrets schema.SecretValues
}

func setUp(t *testing.T, settings schema.OAuth, options oauthtest.Options) *fixture {
	t.Parallel()
	f := &fixture{Provider: oauthtest.Start(t, options), t: t, store: &memoryStore{logins: map[string]*PendingLogin{}}}
	f.server = schema.Server{Remote: schema.Remote{URL: schema.Value{Text: f.URL}}, Auth: schema.Auth{OAuth: &settings}}
	f.secrets = schema.SecretValues{"app": "s3cret & more"}
	return f
}

// source stands for a process that has just started.
func (f *fixture) source() *Source {
	f.t.Helper()
	client, err := egress.ForServer(f.server.Remote, f.secrets)
	f.ok(err)
	source, err := NewSource(Options{Account: Account{"nova", "tracker"}, Server: f.server, Secrets: f.secrets, HTTP: client, Store: f.store})
	f.ok(err)
	return source
}

// begin returns the address that the provider sends the browser back to.
func (f *fixture) begin() *url.URL {
	f.t.Helper()
	address, err := f.source().Begin(f.t.Context(), testRedirect, "")
	f.ok(err)
	callback, err := url.Parse(f.Approve(address))
	f.ok(err)
	return callback
}

func (f *fixture) beginError() error {
	_, err := f.source().Begin(f.t.Context(), testRedirect, "")
	return err
}

func (f *fixture) complete(callback *url.URL) (Outcome, error) {
	login, err := Claim(f.t.Context(), f.store, callback)
	if err != nil {
		return Outcome{}, err
	}
	return f.source().Complete(f.t.Context(), login, callback.Query())
}

func (f *fixture) login() Outcome {
	f.t.Helper()
	outcome, err := f.complete(f.begin())
	f.ok(err)
	return outcome
}

// call sends a request as the HTTP transport does.
func (f *fixture) call(source *Source) error {
	ctx := f.t.Context()
	for _, challenged := range []func(context.Context, string, int, http.Header) error{source.Challenged, source.Refused} {
		token, err := source.Token(ctx)
		if err != nil {
			return err
		}
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, source.url.String(), strings.NewReader(`{"id":1,"method":"tools/call"}`))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := source.HTTP.Do(request)
		if err != nil {
			return err
		}
		response.Body.Close()
		if response.StatusCode == http.StatusOK {
			return nil
		} else if err := challenged(ctx, token, response.StatusCode, response.Header); err != nil {
			return err
		}
	}
	return fmt.Errorf("refused twice")
}

func (f *fixture) last(path string) oauthtest.Request {
	f.t.Helper()
	requests := f.Requests(path)
	if len(requests) == 0 {
		f.t.Fatalf("no request to %s", path)
	}
	return requests[len(requests)-1]
}

func (f *fixture) status() Status { return Inspect(f.store.signIn, f.server, f.secrets) }

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) fails(err error, texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			f.t.Fatalf("got the error %v, want one with %q", err, text)
		}
	}
}

func (f *fixture) count(path string, want int) {
	f.t.Helper()
	same(f.t, "requests to "+path, len(f.Requests(path)), want)
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func challengeWith(status int, params string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", "Bearer "+cmp.Or(params, `realm="mcp"`))
		w.WriteHeader(status)
	}
}
