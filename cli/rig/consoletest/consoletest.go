// Package consoletest runs serve with a key for each role and a fake registry, for tests of the console.
package consoletest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// Markup is in all the text of the registry. A page that took it for HTML would have an element with the id "injected".
const Markup = `<img id="injected" src="x">`

// Key is the key of one of the holders: the admin ops, the managers oncall and security, and the member support.
func Key(person string) string { return "0b7c1e5a9d3f4862b7c1e5a9d3f4-" + person }

// A Scene is a running serve.
type Scene struct {
	*rig.Rig
	URL   string
	Serve *rig.Process

	registry string
}

// New starts serve on a config.
func New(t testing.TB, config string) *Scene {
	registry := httptest.NewServer(http.HandlerFunc(serveRegistry))
	t.Cleanup(registry.Close)
	address := rig.FreeAddress(t)
	s := &Scene{Rig: rig.New(t, config), URL: "http://" + address, registry: registry.URL}
	for _, person := range []string{"ops", "oncall", "security", "support"} {
		s.Env = append(s.Env, "KEY_"+person+"="+Key(person))
	}
	s.SetKeys(`ops: role: "admin", oncall: role: "manager", security: role: "manager", support: role: "member"`)
	s.Serve = s.Start("serve", "--bind", address)
	rig.Eventually(t, "serve listens", func() bool { return strings.Contains(s.Serve.Output.String(), "listening") })
	return s
}

// SetKeys declares the people's keys anew.
func (s *Scene) SetKeys(keys string) {
	s.Write("people.cue", fmt.Sprintf(`package acme
registry: url: %q
keys: {%s}
keys: [Name=string]: {secret: *"key_\(Name)" | string, rate: requests: *0 | int}
for name in ["ops", "oncall", "security", "support"] {secrets: "key_\(name)": env: "KEY_\(name)"}
`, s.registry, keys))
}

// serveRegistry has com.example/notes, a package that needs the secret NOTES_KEY.
func serveRegistry(w http.ResponseWriter, r *http.Request) {
	entry := fmt.Sprintf(`{"server": {"name": "com.example/notes", "version": "1.4.0", "description": %[1]q, "repository": {"url": "https://code.example.com/notes"},
		"packages": [{"registryType": "npm", "identifier": "@example/notes", "version": "1.4.0",
			"environmentVariables": [{"name": "NOTES_KEY", "description": %[1]q, "isRequired": true, "isSecret": true}]}]},
		"_meta": {"io.modelcontextprotocol.registry/official": {"status": "active"}}}`, "Keeps and searches notes. "+Markup)
	if !strings.Contains(r.URL.Path, "/versions/") {
		entry = `{"servers": [` + entry + `]}`
	}
	fmt.Fprint(w, entry)
}

// RPC calls a method as a person, and returns the whole answer.
func (s *Scene) RPC(person, method, params string) string {
	s.T.Helper()
	request, err := http.NewRequest(http.MethodPost, s.URL+"/rpc", strings.NewReader(fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": %q, "params": %s}`, method, params)))
	s.Check(err)
	request.Header.Set("Authorization", "Bearer "+Key(person))
	_, body := NewVisitor(s.Rig, s.URL).Do(request)
	return body
}

// Want is RPC, and ends the test unless the answer has all the parts.
func (s *Scene) Want(person, method, params string, parts ...string) string {
	s.T.Helper()
	answer := s.RPC(person, method, params)
	for _, part := range parts {
		if !strings.Contains(answer, part) {
			s.T.Fatalf("%s for %s: want %s in\n%s", method, person, part, answer)
		}
	}
	return answer
}

// A Visitor is a browser with no script.
type Visitor struct {
	*rig.Rig
	URL    string
	Client *http.Client

	base *string // the session's path, as the last page gave it
}

// NewVisitor has no cookie yet.
func NewVisitor(r *rig.Rig, url string) Visitor {
	jar, err := cookiejar.New(nil)
	r.Check(err)
	return Visitor{r, url, &http.Client{Jar: jar}, new(string)}
}

// SignIn returns a visitor with a person's session.
func (s *Scene) SignIn(person string) Visitor {
	s.T.Helper()
	v := NewVisitor(s.Rig, s.URL)
	if status, body := v.Post("/login", url.Values{"key": {Key(person)}}); status != http.StatusOK {
		s.T.Fatalf("%s cannot sign in: %d\n%s", person, status, body)
	}
	return v
}

// Get fetches a page.
func (v Visitor) Get(path string) (status int, body string) {
	request, err := http.NewRequest(http.MethodGet, v.URL+*v.base+path, nil)
	v.Check(err)
	return v.Do(request)
}

// Post sends a form.
func (v Visitor) Post(path string, form url.Values) (status int, body string) {
	request, err := http.NewRequest(http.MethodPost, v.URL+*v.base+path, strings.NewReader(form.Encode()))
	v.Check(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return v.Do(request)
}

// Do sends any request, and follows redirects.
func (v Visitor) Do(request *http.Request) (status int, body string) {
	response, err := v.Client.Do(request)
	v.Check(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	v.Check(err)
	if _, rest, signedIn := strings.Cut(string(data), `<base href="`); signedIn {
		*v.base, _, _ = strings.Cut(rest, `/"`)
	}
	return response.StatusCode, string(data)
}
