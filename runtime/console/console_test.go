package console

import (
	"cmp"
	"log/slog"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/runtime/approval"
	"duduclaw.dev/duduclaw/runtime/gateway"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/watch"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

const local = "http://127.0.0.1:8765"

type fixture struct {
	*Console
	mux *http.ServeMux
}

// newFixture has an empty home, and a key whose name and value is each role, and "agent".
func newFixture(t *testing.T) fixture {
	registry := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(registry.Close)
	h, err := home.Locate(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	state := &watch.State{Secrets: schema.SecretValues{}, Applied: &home.Applied{Config: schema.Config{
		Name: "acme", Keys: map[string]schema.Key{"agent": {Secret: "agent", Agent: "nova"}}, Registry: schema.Registry{URL: registry.URL},
		Gateway: schema.Gateway{AllowedOrigins: []string{"https://console.example.com:8443", "http://plain.example.com"}},
	}}}
	state.Secrets["agent"] = "agent"
	for _, role := range []string{"member", "manager", "admin"} {
		state.Config.Keys[role], state.Secrets[role] = schema.Key{Secret: role, Role: schema.Role(role), Rate: schema.Rate{Requests: new(0)}}, role
	}
	log, st, audit := slog.New(slog.DiscardHandler), store.New(h), h.AuditLog()
	g := gateway.New(gateway.Options{Log: log})
	t.Cleanup(func() { g.Close(); st.Close(); audit.Close() })
	g.Update(&state.Config, state.Secrets)
	c, err := New(t.Context(), Options{
		Gateway: g, Opener: &bridge.Opener{Home: h, Log: log, Audit: audit, SignIns: st}, Store: st,
		Approvals: &approval.Broker{Home: h, Store: st, Audit: audit, Log: log}, Inspector: ops.Inspector{Applier: ops.Applier{Home: h}, Ledger: st},
	})
	if err != nil {
		t.Fatal(err)
	}
	f := fixture{c, http.NewServeMux()}
	c.Mount(f.mux)
	c.Follow(state)
	c.Listening(local)
	return f
}

func (f fixture) send(method, url, body string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, url, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	// A browser that sends a session's cookie is under that session's path.
	if cookie, err := r.Cookie(cookieName); err == nil {
		under := r.Clone(r.Context())
		under.URL.Path = sessionPath(cookie.Value) + r.URL.Path
		if _, pattern := f.mux.Handler(under); pattern != "" {
			r = under
		}
	}
	f.mux.ServeHTTP(w, r)
	return w
}

// cookie is that of a session which the key opens, if it does.
func (f fixture) cookie(key string) string {
	cookie, _, _ := strings.Cut(f.send("POST", local+"/login", "key="+key).Header().Get("Set-Cookie"), ";")
	return cookie
}

func TestEveryRouteAndMethodForEveryRole(t *testing.T) {
	f := newFixture(t)
	// Each may use its own, and what comes before.
	roles := []struct {
		key             string
		routes, methods []string
	}{
		{key: "", routes: []string{"GET /login", "POST /login", "GET /oauth/mcp/callback", "GET /assets/{file}"}},
		{key: "wrong"},
		{key: "agent"},
		{
			"member", []string{"GET /{$}", "GET /registry", "GET /registry/install", "GET /requests", "POST /do/{method}", "POST /logout"},
			[]string{"mcp.registry_search", "mcp.registry_install", "mcp.install_request", "requests.list"},
		},
		{"manager", []string{"GET /approvals"}, []string{"approvals.list", "approvals.approve", "approvals.deny", "requests.approve", "requests.deny"}},
		{
			"admin", []string{"GET /overview", "GET /tools", "GET /servers", "GET /servers/connect", "GET /events", "GET /events/subscribe", "GET /work", "GET /work/{id}", "GET /audit"},
			[]string{
				"mcp.import.install", "mcp.remote_connect", "mcp.remote_login", "mcp.remote_complete", "mcp.remote_status", "mcp.remote_disconnect",
				"mcp.tool_effects", "mcp.tools_refresh", "mcp.events_subscribe", "mcp.events_discover", "mcp.events_list", "mcp.events_unsubscribe",
				"mcp.events_rotate", "work.retry", "work.cancel",
			},
		},
	}
	var allowed []string
	for _, role := range roles {
		allowed = slices.Concat(allowed, role.routes, role.methods)
		check := func(name, way string, w *httptest.ResponseRecorder) {
			refused := w.Code == http.StatusUnauthorized || w.Code == http.StatusForbidden
			if refused == slices.Contains(allowed, name) || w.Code >= 500 {
				t.Errorf("%s %s with the key %q: status %d\n%s", way, name, role.key, w.Code, w.Body)
			}
		}
		for _, route := range routes() {
			verb, path, _ := strings.Cut(strings.NewReplacer("{$}", "", "{id}", "1", "{method}", "requests.list", "{file}", "console.js").Replace(route.pattern), " ")
			w := f.send(verb, local+path, "key=member", "Cookie", f.cookie(role.key), "Authorization", "Bearer "+role.key)
			if check(route.pattern, "route", w); !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
				t.Errorf("%s has no content policy", route.pattern)
			}
		}
		cookie, admin := f.cookie(role.key), f.cookie("admin")
		for _, name := range slices.Sorted(maps.Keys(f.methods)) {
			check(name, "form", f.send("POST", local+"/do/"+name, "", "Cookie", cookie))
			check(name, "rpc", f.send("POST", local+"/rpc", `{"jsonrpc": "2.0", "id": 1, "method": "`+name+`"}`, "Authorization", "Bearer "+role.key, "Cookie", admin))
		}
	}
	if len(allowed) != len(routes())+len(f.methods) {
		t.Errorf("the test names %d routes and methods, and there are %d", len(allowed), len(routes())+len(f.methods))
	}
}

func TestOtherSitesAreKeptOut(t *testing.T) {
	f := newFixture(t)
	cookie := f.cookie("admin")
	for _, c := range []struct {
		method, url, header, value string
		want                       int
	}{
		{"POST", local + "/do/requests.list", "Origin", local, http.StatusSeeOther},
		{"POST", local + "/do/requests.list", "Origin", "http://127.0.0.1:3000", http.StatusForbidden},
		{"POST", local + "/do/requests.list", "Origin", "https://console.example.com:8443", http.StatusForbidden},
		{"POST", local + "/do/requests.list", "Sec-Fetch-Site", "same-site", http.StatusForbidden},
		{"POST", local + "/login", "Sec-Fetch-Site", "cross-site", http.StatusForbidden},
		{"GET", local + "/registry/install?source=memory", "Sec-Fetch-Site", "cross-site", http.StatusForbidden},
		{"GET", local + "/approvals", "Sec-Fetch-Site", "cross-site", http.StatusOK},
		{"GET", "http://rebound.example.com/approvals", "Accept", "*/*", http.StatusForbidden},
		{"GET", "http://console.example.com:8443/approvals", "Accept", "*/*", http.StatusOK},
	} {
		if w := f.send(c.method, c.url, "", "Cookie", cookie, c.header, c.value); w.Code != c.want {
			t.Errorf("%+v: status %d", c, w.Code)
		}
	}
	w := f.send("POST", "http://console.example.com:8443/login", "key=admin&next=//elsewhere.example.com")
	if set := w.Header().Get("Set-Cookie"); !strings.Contains(set, "HttpOnly; Secure; SameSite=Lax") || w.Header().Get("Location") != w.Result().Cookies()[0].Path+"/" {
		t.Errorf("behind a proxy: %v", w.Header())
	}
}

func TestOtherPortsOfTheHostGetNoCookie(t *testing.T) {
	f := newFixture(t)
	jar, _ := cookiejar.New(nil)
	cookies := f.send("POST", local+"/login", "key=admin").Result().Cookies()
	jar.SetCookies(&url.URL{Scheme: "http", Host: "127.0.0.1:8765", Path: "/login"}, cookies)
	own := cookies[0].Path
	for _, path := range []string{"/", "/audit", sessionsPath, "/oauth/mcp/callback"} {
		if sent := jar.Cookies(&url.URL{Scheme: "http", Host: "127.0.0.1:3000", Path: path}); len(sent) > 0 {
			t.Errorf("another port gets the cookie at %s", path)
		}
	}
	for path, want := range map[string]int{own + "/audit": http.StatusOK, "/audit": http.StatusUnauthorized, "/": http.StatusUnauthorized, sessionPath("other") + "/audit": http.StatusUnauthorized} {
		r, w := httptest.NewRequest("GET", local+path, nil), httptest.NewRecorder()
		r.AddCookie(&http.Cookie{Name: cookieName, Value: "set-by-another-port"})
		r.AddCookie(cookies[0])
		if f.mux.ServeHTTP(w, r); w.Code != want || strings.Contains(w.Body.String(), own) != (want == http.StatusOK) {
			t.Errorf("%s: status %d\n%s", path, w.Code, w.Body)
		}
	}
}

func TestSessionsFollowTheirKey(t *testing.T) {
	for name, c := range map[string]struct {
		key  schema.Key
		want int
	}{
		"kept":     {schema.Key{Secret: "admin", Role: "admin", Expires: "2999-01-01"}, http.StatusOK},
		"demoted":  {schema.Key{Secret: "admin", Role: "manager"}, http.StatusForbidden},
		"expired":  {schema.Key{Secret: "admin", Role: "admin", Expires: "2020-01-01"}, http.StatusUnauthorized},
		"replaced": {schema.Key{Secret: "member", Role: "admin"}, http.StatusUnauthorized},
		"an agent": {schema.Key{Secret: "admin", Agent: "nova"}, http.StatusUnauthorized},
	} {
		f := newFixture(t)
		cookie := f.cookie("admin")
		f.state.Load().Config.Keys["admin"] = c.key
		if w := f.send("GET", local+"/audit", "", "Cookie", cookie); w.Code != c.want {
			t.Errorf("%s: status %d", name, w.Code)
		}
	}
}

func TestSessionsEnd(t *testing.T) {
	f := newFixture(t)
	signedOut, removed := f.cookie("admin"), f.cookie("manager")
	f.send("POST", local+"/logout", "", "Cookie", signedOut)
	f.endSessions(f.state.Load(), &watch.State{Applied: &home.Applied{Config: schema.Config{Keys: map[string]schema.Key{"admin": {Role: "admin"}}}}})
	for token, pass := range map[string]store.Pass{
		"old":  {Kind: store.PassSession, Expires: time.Now().Add(-time.Second)},
		"link": {Kind: store.PassLink, Expires: time.Now().Add(time.Hour)},
	} {
		if err := f.Store.AddPass(t.Context(), token, pass); err != nil {
			t.Fatal(err)
		}
		if w := f.send("GET", local+"/requests", "", "Cookie", cookieName+"="+token); w.Code != http.StatusUnauthorized {
			t.Errorf("%s: status %d", token, w.Code)
		}
	}
	for _, cookie := range []string{signedOut, removed} {
		if w := f.send("GET", local+"/requests", "", "Cookie", cookie); w.Code != http.StatusUnauthorized {
			t.Errorf("%s: status %d", cookie, w.Code)
		}
	}
}

func TestThrottledSignInSaysWhenToTryAgain(t *testing.T) {
	f := newFixture(t)
	w := f.send("POST", local+"/login", "key=wrong")
	for tries := 1; w.Code == http.StatusUnauthorized && tries < 1000; tries++ {
		w = f.send("POST", local+"/login", "key=wrong")
	}
	if w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") == "" || !strings.Contains(w.Body.String(), `name="key"`) {
		t.Errorf("status %d, headers %v\n%s", w.Code, w.Header(), w.Body)
	}
}

func TestClockJumpProlongsNoSessionOrLink(t *testing.T) {
	for _, jump := range []time.Duration{24 * time.Hour, -24 * time.Hour} {
		f := newFixture(t)
		cookie := f.cookie("admin")
		link, err := NewLink(t.Context(), f.Opener.Home, f.Store, local, "ops")
		if err == nil {
			err = f.Store.Transact(t.Context(), func(tx *store.Tx) error {
				_, err := tx.Exec(`UPDATE console_passes SET expires_at = expires_at - $1`, jump.Microseconds())
				return err
			})
		}
		if err != nil {
			t.Fatal(err)
		}
		for _, address := range []string{link, local + "/audit"} {
			if w := f.send("GET", address, "", "Cookie", cookie); w.Code != http.StatusUnauthorized {
				t.Errorf("%s after a jump of %v: status %d", address, jump, w.Code)
			}
		}
		if w := f.send("GET", local+"/audit", "", "Cookie", f.cookie("admin")); w.Code != http.StatusOK {
			t.Errorf("a new session after a jump of %v: status %d", jump, w.Code)
		}
	}
}

func TestRedirectIsTheConsoleOnlyWhereThatIsSafe(t *testing.T) {
	f := newFixture(t)
	v, done := f.newVisit(httptest.NewRecorder(), httptest.NewRequest("GET", local, nil))
	defer done()
	for origin, direct := range map[string]bool{
		"http://localhost:9000": true, "https://[::1]:9000": true, "https://console.example.com:8443": true,
		"https://console.example.com": false, "https://other.example.com:8443": false, "http://plain.example.com": false, "http://192.0.2.1:8765": false,
	} {
		want := map[bool]string{true: origin}[direct]
		if got, gotDirect, err := v.redirectFor(origin); err != nil || gotDirect != direct || got != cmp.Or(want, local)+"/oauth/mcp/callback" {
			t.Errorf("%s: %s, %v, %v", origin, got, gotDirect, err)
		}
	}
	for _, origin := range []string{"localhost", "tauri://localhost", "http://localhost/path", "http://user@localhost"} {
		if _, _, err := v.redirectFor(origin); err == nil {
			t.Errorf("%s was taken for an origin", origin)
		}
	}
}

func TestBadRequestsSayWhatIsWrong(t *testing.T) {
	f := newFixture(t)
	call := func(method, params string) string {
		return `{"jsonrpc": "2.0", "id": 1, "method": "` + method + `", "params": ` + params + `}`
	}
	for body, want := range map[string]string{
		`{`: "-32700",
		`{"jsonrpc": "2.0", "method": "requests.list"}`: "needs a method and an id",
		call("nope", "{}"):                               "-32601",
		call("mcp.tool_effects", "{}"):                   "agent_id is required",
		call("mcp.tool_effects", `{"agent_id": "../x"}`): "no agent",
		call("mcp.events_list", `{"agent": "nova"}`):     `no parameter \"agent\"`,
		call("mcp.remote_connect", `{"agent_id":"a","name":"b","auth":"c","bearer":31337}`): `"params/bearer has the wrong type"`,
		call("mcp.registry_search", `{"query": "`+strings.Repeat("x", maxBodySize)+`"}`):    "over 1 MiB",
	} {
		if got := f.send("POST", local+"/rpc", body, "Authorization", "Bearer admin").Body.String(); !strings.Contains(got, want) {
			t.Errorf("%.80s: want %s in %s", body, want, got)
		}
	}
}
