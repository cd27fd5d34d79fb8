//go:build interop && unix

package interop

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	fleetAgentKey = "agent-0b7c1e5a9d3f4862b7c1e5a9d3f4"
	fleetAdminKey = "admin-9d3f4862b7c1e5a9d3f486200b71"
)

// A fleet is replicas of one config behind a load balancer, with the servers that they use.
type fleet struct {
	t        *testing.T
	database *postgres
	provider *oauthtest.Provider
	sources  map[string]*eventserver.Server // by delivery mode
	replicas []*replica
	store    *store.Store
	// The config is base, and live: the sign-in and the subscriptions.
	base, live string
}

type replica struct {
	*rig.Rig
	serve   *rig.Process
	address string
}

func startFleet(t *testing.T, size int, options oauthtest.Options) *fleet {
	f := &fleet{t: t, database: startPostgres(t), provider: oauthtest.Start(t, options), sources: map[string]*eventserver.Server{}}
	for range size {
		r := &replica{Rig: rig.New(t, ""), address: rig.FreeAddress(t)}
		r.Env = append(r.Env, "DATABASE="+f.database.URL, "AGENT="+fleetAgentKey, "ADMIN="+fleetAdminKey, "TOKEN=5f2c9e7a1b3d4860")
		f.replicas = append(f.replicas, r)
	}
	var turn atomic.Int64
	balancer := f.listen(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: f.replicas[int(turn.Add(1))%size].address})
		},
		Transport:    &http.Transport{MaxIdleConnsPerHost: 16},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	f.base = fmt.Sprintf(`
secrets: {db_url: env: "DATABASE", agent: env: "AGENT", admin: env: "ADMIN", token: env: "TOKEN"}
store: postgres: secret: "db_url"
gateway: {public_base_url: %q, poll_floor: "1s", webhook_rate: 0}
keys: agent: {secret: "agent", agent: "nova", rate: {requests: 0, read: 0, write: 0}}
keys: admin: {secret: "admin", role: "admin", rate: requests: 0}
servers: plain: command: "testserver"
agents: nova: {servers: plain: {}, action_rules: ask: {tool: "plain.pid", verdict: "ask"}}
`, balancer)
	f.live = fmt.Sprintf("servers: guarded: {url: %q, auth: oauth: {}}\nagents: nova: servers: guarded: {}\n", f.provider.URL)
	for _, mode := range []string{"webhook", "push", "poll"} {
		f.sources[mode] = eventserver.New(t.Context(), eventserver.Options{Modes: []string{mode}})
		f.live += fmt.Sprintf("servers: %s: {url: %q, auth: bearer: secret: \"token\"}\nagents: nova: {servers: %[1]s: {}, subscriptions: %[1]s: {server: %[1]q, event: %[3]q}}\n",
			mode, f.listen(f.sources[mode])+"/mcp", eventserver.Event)
	}

	first := f.replicas[0]
	h, err := home.Locate(first.Home)
	first.Check(err)
	_, err = h.EnsureIdentity()
	first.Check(err)
	identity, err := os.ReadFile(h.IdentityPath())
	first.Check(err)
	f.store = store.At(h, f.database.URL)
	t.Cleanup(func() { f.store.Close() })
	for _, r := range f.replicas {
		r.Check(home.WriteFile(filepath.Join(r.Home, "identity.key"), identity))
		r.SetConfig(f.base + f.live)
		r.start()
	}
	for _, r := range f.replicas {
		r.awaitReady()
	}
	f.login(first, f.replicas[1])
	rig.Eventually(t, "all is ready", func() bool { return strings.Count(first.Run("events", "subscriptions"), "Ready") == len(f.sources) })
	return f
}

func (f *fleet) listen(handler http.Handler) string {
	server := httptest.NewServer(handler)
	f.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// login begins a sign-in on one replica, and sends the browser back to another.
func (f *fleet) login(begins, finishes *replica) {
	answer := begins.request("POST", "/rpc", fleetAdminKey, fmt.Sprintf(
		`{"jsonrpc":"2.0","id":1,"method":"mcp.remote_login","params":{"agent_id":"nova","name":"guarded","redirect_origin":"http://%s"}}`, begins.address))
	authorize := rawjson.GetText([]byte(strings.TrimPrefix(answer, "200 ")), "result", "authorize_url")
	if authorize == "" {
		f.t.Fatal(answer)
	}
	callback, err := url.Parse(f.provider.Approve(authorize))
	begins.Check(err)
	f.want("the callback", finishes.request("GET", callback.RequestURI(), "", ""), "200 ")
}

func (r *replica) start() { r.serve = r.Start("serve", "--bind", r.address, "--log-format", "json") }

func (r *replica) awaitReady() {
	rig.Eventually(r.T, "a replica is ready", func() bool { return strings.HasPrefix(r.request("GET", "/readyz", "", ""), "200") })
}

// request returns the status and the body of an answer, or else the error.
func (r *replica) request(method, path, key, body string) string {
	request, err := http.NewRequest(method, "http://"+r.address+path, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	request.Header.Set("Authorization", "Bearer "+key)
	request.Header.Set("Content-Type", "application/json")
	return answerTo(request)
}

func answerTo(request *http.Request) string {
	response, err := (&http.Client{Timeout: rig.Patience}).Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a cut body fails the caller's check
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func (r *replica) call(tool string) (answer string, succeeded bool) {
	answer = r.request("POST", "/mcp/v1/call", fleetAgentKey, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{}}}`, tool))
	return answer, strings.HasPrefix(answer, "200") && strings.Contains(answer, `"result"`)
}

func (f *fleet) count(query string) (n int) {
	pool, _, err := f.store.DB(f.t.Context())
	f.replicas[0].Check(err)
	f.replicas[0].Check(pool.QueryRow(query).Scan(&n))
	return n
}

func (f *fleet) want(what, got string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			f.t.Errorf("%s: no %q in %s", what, part, got)
		}
	}
}
