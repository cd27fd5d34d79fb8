package cli_test

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	gatewayServers = `
secrets: {main: env: "MAIN", other: env: "OTHER"}
servers: {up: {command: "testserver", args: ["--page-size", "2"], trust_read_hints: true}, dead: command: "no-such-program", team: preset: "toolbox"}
agents: nova: {servers: {up: {}, dead: {}, team: {}}, action_rules: keep: {effect: "delete", verdict: "block"}}
`
	gatewayMainKey = `keys: main: {secret: "main", agent: "nova", rate: {requests: 0, read: 0, write: 0}}` + "\n"
	gatewayMain    = "main-0b7c1e5a9d3f4862b7c1e5a9d3f4"
	gatewayOther   = "other-9d3f4862b7c1e5a9d3f486200b7"
)

type gatewayRig struct {
	*rig.Rig
	*rig.Process
	url string
}

func gatewayApplied(t *testing.T, config string) *rig.Rig {
	t.Parallel()
	r := rig.New(t, gatewayServers+config)
	r.Env = append(r.Env, "MAIN="+gatewayMain, "OTHER="+gatewayOther)
	r.Apply()
	return r
}

func gatewayServe(r *rig.Rig, args ...string) *gatewayRig {
	g := &gatewayRig{Rig: r, Process: r.Start(args...)}
	g.awaitListening(1)
	return g
}

func gatewayStart(t *testing.T, config string, flags ...string) *gatewayRig {
	return gatewayServe(gatewayApplied(t, config), append([]string{"http-server", "--bind", "127.0.0.1:0"}, flags...)...)
}

func (g *gatewayRig) awaitListening(times int) {
	rig.Eventually(g.T, "the gateway listens", func() bool { return strings.Count(g.Output.String(), "listening\" url=") >= times })
	g.url = strings.Fields(strings.Split(g.Output.String(), "listening\" url=")[times])[0]
}

// open makes a request with pairs of header names and values, and leaves its body unread.
func (g *gatewayRig) open(method, path, key, body string, headers ...string) *http.Response {
	g.T.Helper()
	request, err := http.NewRequestWithContext(g.T.Context(), method, g.url+path, strings.NewReader(body))
	g.Check(err)
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	for pair := range slices.Chunk(headers, 2) {
		if request.Header.Set(pair[0], pair[1]); pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	response, err := http.DefaultClient.Do(request)
	g.Check(err)
	return response
}

// want makes a request, checks its status and a part of its body, and returns its headers and body.
func (g *gatewayRig) want(status int, part, method, path, key, body string, headers ...string) (http.Header, []byte) {
	g.T.Helper()
	response := g.open(method, path, key, body, headers...)
	defer response.Body.Close()
	got, _ := io.ReadAll(response.Body)
	if response.StatusCode != status || !strings.Contains(string(got), part) || response.Header.Get("x-duduclaw-capabilities") == "" {
		g.T.Errorf("%s %s %q: got %d %s\nwant %d with %s", method, path, headers, response.StatusCode, got, status, part)
	}
	return response.Header, got
}

func gatewayCall(tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, tool, arguments)
}

func TestGatewayCall(t *testing.T) {
	g := gatewayStart(t, gatewayMainKey+`keys: other: {secret: "other", agent: "nova", lane: "explore"}
		gateway: {public_base_url: "https://hooks.example.com", allowed_origins: ["https://dash.example.com"], allowed_hosts: ["gateway.internal"]}`)
	const post, call = http.MethodPost, "/mcp/v1/call"
	echo, file := gatewayCall("up.echo", `{"text":"hi"}`), filepath.Join(t.TempDir(), "file")
	g.want(200, `{"status":"ok"}`, "GET", "/healthz", "", "")
	g.want(200, `"id":9007199254740993`, post, call, gatewayMain, echo)
	g.want(200, `"text":"hi"`, post, call+"/", gatewayMain, gatewayCall("up__echo", `{"text":"hi"}`))
	g.want(200, `"result"`, post, call, gatewayMain, gatewayCall("memory_search", `{"query":"x"}`))
	g.want(400, `-32602`, post, call, gatewayMain, gatewayCall("nobody__echo", `{}`))
	g.want(400, `memory_search`, post, call, gatewayMain, gatewayCall("memory_serch", `{}`))
	g.want(400, `SERVER__NAME`, post, call, gatewayMain, gatewayCall("echo", `{}`))
	g.want(400, `-32600`, post, call, gatewayMain, strings.Replace(echo, "2.0", "1.0", 1))
	g.want(400, `-32700`, post, call, gatewayMain, `{`)
	g.want(404, `-32601`, post, call, gatewayMain, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	g.want(405, `POST`, "GET", call, gatewayMain, "")
	g.want(413, `32 MiB`, post, call, gatewayMain, strings.Repeat(" ", 33<<20), "Expect", "100-continue")
	g.want(403, `keep`, post, call, gatewayMain, gatewayCall("up.remove", `{}`))
	g.want(400, `repeated name`, post, call, gatewayMain, gatewayCall("up.echo", `{},"name":"up.remove"`))
	if log := g.Run("audit", "--json"); !strings.Contains(log, "ambiguous") {
		t.Errorf("the audit log is:\n%s", log)
	}

	write := gatewayCall("up.write", fmt.Sprintf(`{"path":%q}`, file))
	g.want(401, `-32003`, post, call, "", write)
	g.want(401, `-32003`, post, call, gatewayMain+"x", write)
	g.want(401, `-32003`, post, call+"?api_key="+gatewayMain, "", write)
	g.want(403, `explore`, post, call, gatewayOther, write)
	g.want(403, `allowed_hosts`, post, call, gatewayMain, write, "Host", "localhost.example.org")
	g.want(403, `allowed_origins`, post, call, gatewayMain, write, "Origin", "https://dash.example.com.example.org")
	g.want(403, `allowed_origins`, post, call, gatewayMain, write, "Origin", "null")
	if _, err := os.Stat(file); err == nil {
		t.Error("a refused call ran")
	}
	g.want(200, `hi`, post, call, gatewayOther, echo, "Host", "hooks.example.com")
	g.want(200, `hi`, post, call, gatewayMain, echo, "Host", "gateway.internal:80", "x-duduclaw-capabilities", "memory/3, mcp/1")
	header, _ := g.want(204, ``, "OPTIONS", call, "", "", "Origin", "https://dash.example.com", "Access-Control-Request-Headers", "authorization")
	if header.Get("Access-Control-Allow-Origin") != "https://dash.example.com" || header.Get("Access-Control-Allow-Headers") != "authorization" {
		t.Errorf("preflight: %v", header)
	}
	header, _ = g.want(422, `{"capability":"memory","required_version":4,"server_version":3}`, "GET", "/healthz", "", "", "x-duduclaw-capabilities", "memory/4,mcp/2")
	if header.Get("x-duduclaw-missing-capabilities") != "memory/4" || header.Get("x-duduclaw-version") != "1.2" {
		t.Errorf("unmet minimum: %v", header)
	}
	g.want(422, `malformed`, "GET", "/healthz", "", "", "x-duduclaw-capabilities", "memory")
	if status := g.Stop(); status != 0 || strings.Contains(g.Output.String(), gatewayMain) {
		t.Errorf("exit status %d, or a key in the log", status)
	}
}

func TestGatewayRatesAndNoSSE(t *testing.T) {
	g := gatewayStart(t, `keys: main: {secret: "main", agent: "nova", rate: {read: 2, write: 1}}
		keys: other: {secret: "other", agent: "nova", rate: requests: 1}`, "--no-sse")
	const post, call = http.MethodPost, "/mcp/v1/call"
	echo, write := gatewayCall("up.echo", `{}`), gatewayCall("up.write", `{}`)
	g.want(200, `result`, post, call, gatewayMain, write)
	if header, _ := g.want(429, `1 writes`, post, call, gatewayMain, write); header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	g.want(200, `result`, post, call, gatewayMain, echo)
	g.want(200, `result`, post, call, gatewayMain, echo)
	g.want(429, `2 reads`, post, call, gatewayMain, echo)
	g.want(200, `result`, post, call, gatewayOther, echo)
	g.want(429, `1 requests`, post, call, gatewayOther, echo)
	for _, path := range []string{"/mcp", "/mcp/servers/up", "/mcp/v1/stream", "/mcp/v1/stream/call"} {
		g.want(404, ``, post, path, gatewayMain, echo)
	}
}

// gatewayEvents reads a stream, and returns a function that gives the fields of its next event, or nil at its end.
func gatewayEvents(t *testing.T, response *http.Response) func() map[string]string {
	t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return func() map[string]string {
		fields := map[string]string{}
		for lines.Scan() {
			if name, value, _ := strings.Cut(lines.Text(), ": "); name != "" {
				fields[name] = value
			} else if len(fields) > 0 {
				return fields
			}
		}
		return nil
	}
}

//nolint:bodyclose // gatewayEvents closes them
func TestGatewayStream(t *testing.T) {
	const otherKey = `keys: other: {secret: "other", agent: "nova"}`
	g := gatewayStart(t, gatewayMainKey+otherKey)
	first := g.open("GET", "/mcp/v1/stream?api_key="+gatewayMain, "", "")
	next := gatewayEvents(t, first)
	greeting := next()
	call := "/mcp/v1/stream/call?conn_id=" + rawjson.GetText([]byte(greeting["data"]), "conn_id")
	g.want(403, `no stream`, "POST", call, gatewayOther, gatewayCall("up.echo", `{}`))
	g.want(404, `-32601`, "POST", call, gatewayMain, `{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	g.want(202, `"accepted":true`, "POST", call, gatewayMain, gatewayCall("up.echo", `{"text":"one"}`))
	running, result := next(), next()
	if greeting["event"] != "connected" || !strings.Contains(running["data"], `"running"`) || result["event"] != "" || !strings.Contains(result["data"], "one") {
		t.Errorf("got %v, %v, %v", greeting, running, result)
	}

	first.Body.Close()
	g.want(202, ``, "POST", call, gatewayMain, gatewayCall("up.echo", `{"text":"two"}`))
	g.want(403, `no stream`, "GET", "/mcp/v1/stream", gatewayOther, "", "Last-Event-ID", result["id"])
	next = gatewayEvents(t, g.open("GET", "/mcp/v1/stream", gatewayMain, "", "Last-Event-ID", result["id"]))
	if _, running, result = next(), next(), next(); !strings.Contains(running["data"], `"running"`) || !strings.Contains(result["data"], "two") {
		t.Errorf("replayed %v, %v", running, result)
	}

	g.want(202, ``, "POST", call, gatewayMain, gatewayCall("up.sleep", `{"ms":3600000}`))
	next()
	g.SetConfig(gatewayServers + otherKey)
	g.Apply()
	if event := next(); event != nil {
		t.Errorf("a removed key still got %v", event)
	}
	g.want(401, ``, "GET", "/mcp/v1/stream", gatewayMain, "")
}

type gatewayBearer string

func (key gatewayBearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func (g *gatewayRig) connect(path, version string, options *mcp.ClientOptions) *mcp.ClientSession {
	g.T.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: g.url + path, HTTPClient: &http.Client{Transport: gatewayBearer(gatewayMain)}}
	client, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options).Connect(g.T.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	g.Check(err)
	g.T.Cleanup(func() { client.Close() })
	return client
}

func gatewayText(t testing.TB, client *mcp.ClientSession, tool, text string) string {
	result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: map[string]any{"text": text}})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func TestGatewayMergesServers(t *testing.T) {
	for _, version := range []string{wire.LegacyVersion, wire.ModernVersion} {
		t.Run(version, func(t *testing.T) {
			g := gatewayStart(t, gatewayMainKey)
			changed := make(chan struct{}, 100)
			client := g.connect("/mcp", version, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} }})
			names := func() (names []string) {
				listed, err := client.ListTools(t.Context(), nil)
				g.Check(err)
				for _, tool := range listed.Tools {
					names = append(names, tool.Name)
				}
				if !strings.Contains(fmt.Sprint(listed.Meta), "no-such-program") || listed.NextCursor != "" {
					t.Errorf("listed with %v and cursor %q", listed.Meta, listed.NextCursor)
				}
				return names
			}
			if got := names(); !slices.Contains(got, "up__write") || !slices.Contains(got, "memory_search") || slices.Contains(got, "up__remove") {
				t.Errorf("listed %v", got)
			}
			if got := gatewayText(t, client, "up__echo", "hi"); got != "hi" {
				t.Errorf("echo: %s", got)
			}
			_, err := client.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "up__greet"})
			g.Check(err)
			_, err = client.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "test://note"})
			g.Check(err)
			if _, err = client.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "test://none"}); err == nil {
				t.Error("read a resource that nobody has")
			}

			g.SetConfig(gatewayServers + gatewayMainKey + `servers: more: command: "testserver", agents: nova: servers: more: {}`)
			g.Apply()
			rig.Eventually(t, "the client hears of a new server", func() bool { return len(changed) > 0 && slices.Contains(names(), "more__echo") })
			if !slices.Contains(names(), "up__echo") || gatewayText(t, client, "up__pid", "") == gatewayText(t, client, "more__pid", "") {
				t.Errorf("two servers with the same tools are not kept apart: %v", names())
			}
		})
	}
}

func TestGatewayKeepsTryingAFailedServer(t *testing.T) {
	switchFile := filepath.Join(t.TempDir(), "on")
	g := gatewayStart(t, gatewayMainKey+fmt.Sprintf(`
		servers: late: {command: "sh", args: ["-c", "test -e %s && exec testserver"]}
		agents: nova: servers: late: {}`, switchFile))
	changed := make(chan struct{}, 100)
	client := g.connect("/mcp", wire.LegacyVersion, &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} }})
	_, err := client.ListTools(t.Context(), nil)
	g.Check(err)
	stalled := func() bool { return strings.Contains(g.Try("", "status").Stdout, "nova/late") }
	rig.Eventually(t, "status shows the failure", stalled)
	g.Check(os.WriteFile(switchFile, nil, 0o600))
	rig.Eventually(t, "the client hears that the server is back", func() bool { return len(changed) > 0 && !stalled() })
}

func TestGatewaySharesServers(t *testing.T) {
	g := gatewayStart(t, gatewayMainKey+`keys: other: {secret: "other", agent: "nova"}`)
	plain := &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}}
	var crowd sync.WaitGroup
	pids := make([]string, 8)
	for i := range pids {
		client := g.connect("/mcp/servers/up", wire.LegacyVersion, plain)
		crowd.Go(func() {
			for round := range 20 { // every client uses the same ids
				if want := fmt.Sprint(i, round); gatewayText(t, client, "echo", want) != want {
					t.Errorf("client %d got another's reply", i)
				}
			}
			pids[i] = gatewayText(t, client, "pid", "")
		})
	}
	crowd.Wait()
	asked := g.connect("/mcp/servers/up", wire.LegacyVersion, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) { return nil, nil },
	})
	if own := gatewayText(t, asked, "pid", ""); len(slices.Compact(slices.Clone(pids))) != 1 || own == pids[0] {
		t.Errorf("the crowd reached %v, and a client that can be asked %s", pids, own)
	}

	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	g.want(200, `result`, "POST", "/mcp/servers/up/", gatewayMain, ping, "Mcp-Session-Id", asked.ID())
	g.want(404, `session not found`, "POST", "/mcp/servers/up", gatewayOther, ping, "Mcp-Session-Id", asked.ID())
	g.want(404, `dead, team, up`, "POST", "/mcp/servers/nope", gatewayMain, ping)
	g.want(400, `initialize`, "POST", "/mcp", gatewayMain, ping)
	modern := string(rawjson.Set([]byte(gatewayCall("up__write", `{}`)),
		[]byte(`{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`), "params", "_meta"))
	g.want(400, `-32020`, "POST", "/mcp", gatewayMain, modern, "Mcp-Protocol-Version", wire.ModernVersion, "Mcp-Method", "tools/call", "Mcp-Name", "up__echo")

	var pid int
	_, err := fmt.Sscan(pids[0], &pid)
	g.Check(err)
	child, err := os.FindProcess(pid)
	g.Check(err)
	g.Check(child.Kill())
	survivor := g.connect("/mcp/servers/up", wire.LegacyVersion, plain)
	rig.Eventually(t, "the server is started again", func() bool { return gatewayText(t, survivor, "echo", "back") == "back" })
}

func TestAgentsNeverShareAServer(t *testing.T) {
	g := gatewayStart(t, gatewayMainKey+`agents: vega: servers: up: {}, keys: other: {secret: "other", agent: "vega"}`)
	pid := func(key string) string {
		_, reply := g.want(200, `"text"`, "POST", "/mcp/v1/call", key, gatewayCall("up.pid", `{}`))
		return string(reply)
	}
	if nova, vega := pid(gatewayMain), pid(gatewayOther); nova == vega || nova != pid(gatewayMain) {
		t.Errorf("nova reached %s, and vega %s", nova, vega)
	}
}

func TestGatewayFollowsTheConfig(t *testing.T) {
	g := gatewayServe(gatewayApplied(t, gatewayMainKey+`gateway: bind: "127.0.0.1:0"`), "serve")
	g.want(200, `result`, "POST", "/mcp/v1/call", gatewayMain, gatewayCall("up.echo", `{}`))

	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	defer lender.Close()
	private, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	g.Check(err)
	g.Write("tls/cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
	g.Write("tls/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	g.SetConfig(gatewayServers + gatewayMainKey + `gateway: {bind: "127.0.0.1:0", tls: {cert_file: "tls/cert.pem", key_file: "tls/key.pem"}}`)
	g.Apply()
	g.awaitListening(2)
	response, err := lender.Client().Get(g.url + "/healthz")
	g.Check(err)
	response.Body.Close()
	if !strings.HasPrefix(g.url, "https://") || response.StatusCode != http.StatusOK {
		t.Errorf("%s answered %s", g.url, response.Status)
	}

	g.SetConfig(gatewayServers)
	g.Apply()
	rig.Eventually(t, "the port is given up", func() bool {
		connection, err := net.Dial("tcp", strings.TrimPrefix(g.url, "https://"))
		if err == nil {
			connection.Close()
		}
		return err != nil
	})
	if g.awaitListening(3); strings.HasSuffix(g.url, ":8765") {
		t.Error("serve took the default port with no use for it")
	}
}

func TestGatewayNamesATakenAddress(t *testing.T) {
	r := gatewayApplied(t, gatewayMainKey)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	r.Check(err)
	defer taken.Close()
	if result := r.Try("", "http-server", "--bind", taken.Addr().String()); result.Status != 1 || !strings.Contains(result.Stderr, "choose another address") {
		t.Errorf("got %+v", result)
	}
}

func TestNoConsoleLinkLeadsToAnAddressThatWasGivenUp(t *testing.T) {
	g := gatewayServe(gatewayApplied(t, gatewayMainKey+`gateway: bind: "127.0.0.1:0"`), "serve")
	rig.Eventually(t, "there is a link", func() bool { return strings.Contains(g.Try("", "console").Stdout, g.url) })
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	g.Check(err)
	defer taken.Close()
	g.SetConfig(gatewayServers + gatewayMainKey + fmt.Sprintf("gateway: bind: %q", taken.Addr()))
	g.Apply()
	rig.Eventually(t, "the gateway fails to move", func() bool { return strings.Contains(g.Output.String(), "not listening") })
	g.Fails("no serve is listening", "console")
}
