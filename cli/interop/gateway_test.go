//go:build interop

package interop

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"duduclaw.dev/duduclaw/cli/rig"
)

const gatewayKey = "ddc_dev_0b7c1e5a9d3f4862b7c1e5a9d3f48620"

// startGateway runs http-server for an agent with one server, and returns its address.
func startGateway(t *testing.T, server, key string) string {
	r := rig.New(t, fmt.Sprintf(`
secrets: key: env: "KEY"
servers: up: %s
agents: nova: servers: up: {}
keys: dashboard: {secret: "key", agent: "nova", %s}`, server, key))
	r.Env = append(r.Env, "KEY="+gatewayKey)
	r.Apply()
	address := rig.FreeAddress(t)
	process := r.Start("http-server", "--bind", address)
	rig.Eventually(t, "the gateway listens", func() bool { return strings.Contains(process.Output.String(), "listening") })
	return address
}

// TestGatewayConformance has the official suite judge /mcp/servers/NAME, with the Go SDK's fixture behind it.
func TestGatewayConformance(t *testing.T) {
	for revision, want := range map[string]int{"2025-11-25": 30, "2026-07-28": 37} {
		t.Run(revision, func(t *testing.T) {
			address := startGateway(t, `command: "everything-server"`, `rate: {requests: 0, read: 0, write: 0}`)
			// The suite has no key. This adds one, keeps Host and Origin, and does not buffer.
			keyed := &httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(&url.URL{Scheme: "http", Host: address})
				r.Out.Host = r.In.Host
				r.Out.Header.Set("Authorization", "Bearer "+gatewayKey)
			}}
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_ = http.NewResponseController(w).EnableFullDuplex() // or a quick answer can close the body that is still being relayed
				keyed.ServeHTTP(w, r)
			}))
			defer proxy.Close()
			suite := exec.Command("conformance", "server", "--url", proxy.URL+"/mcp/servers/up", "--requirements", revision)
			suite.Dir, suite.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "NO_COLOR=1"}
			output, err := suite.CombinedOutput()
			scored, unscored, _ := strings.Cut(string(output), "Not scored")
			passed := 0
			for _, line := range regexp.MustCompile(`(?m)^✓ (\S+): [1-9]\d* passed, 0 failed$`).FindAllStringSubmatch(scored, -1) {
				if !strings.Contains(unscored, " "+line[1]+" (") {
					passed++
				}
			}
			if t.Logf("%d of %d scored scenarios pass", passed, want); err != nil || passed != want {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}

func TestGatewayWithCurl(t *testing.T) {
	address := startGateway(t, `preset: "toolbox"`, "")
	shell := func(script string) string {
		cmd := exec.Command("sh", "-c", strings.ReplaceAll(script, "127.0.0.1:8765", address))
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "DUDUCLAW_MCP_KEY=" + gatewayKey}
		output, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(output)
	}
	call := func(tool, arguments string) string {
		return shell(`curl -X POST http://127.0.0.1:8765/mcp/v1/call \
			-H "Authorization: Bearer $DUDUCLAW_MCP_KEY" -H "Content-Type: application/json" \
			-d '{
				"jsonrpc": "2.0", "id": "1", "method": "tools/call",
				"params": {"name": "` + tool + `", "arguments": ` + arguments + `}
			}'`)
	}
	call("memory_store", `{"content": "the deployment target is staging"}`)
	if got := call("memory_search", `{ "query": "deployment target" }`); !strings.Contains(got, "is staging") || !strings.Contains(got, `"id":"1"`) {
		t.Errorf("memory_search: %s", got)
	}
	if got := shell(`curl http://127.0.0.1:8765/healthz`); got != `{"status":"ok"}` {
		t.Errorf("/healthz: %s", got)
	}
}

// TestGatewayWithEventSource has a page of another origin subscribe and call,
// and cuts its connection while a result is on its way.
func TestGatewayWithEventSource(t *testing.T) {
	address := startGateway(t, `command: "testserver"`, "")
	var resumed atomic.Bool
	relay := httptest.NewServer(&httputil.ReverseProxy{FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: address})
		resumed.CompareAndSwap(false, r.In.Header.Get("Last-Event-ID") != "")
	}})
	defer relay.Close()
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><script>
			const key = %q, seen = [];
			const es = new EventSource("%s/mcp/v1/stream?api_key=" + key);
			es.onmessage = (e) => seen.push(JSON.parse(e.data));
			let connection;
			es.addEventListener("connected", (e) => connection = JSON.parse(e.data).conn_id);
			const echo = (text) => void fetch("http://%s/mcp/v1/stream/call?conn_id=" + connection, {
				method: "POST", headers: {"Authorization": "Bearer " + key, "Content-Type": "application/json"},
				body: JSON.stringify({jsonrpc: "2.0", id: 1, method: "tools/call", params: {name: "up.echo", arguments: {text}}}),
			});
		</script>`, gatewayKey, relay.URL, address)
	}))
	defer page.Close()

	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.Env("HOME="+t.TempDir()), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(t.Context(), 2*rig.Patience)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	if err := chromedp.Do(ctx, chromedp.Navigate(page.URL)); err != nil {
		t.Fatal(err)
	}
	evaluate := func(script string) string {
		value, err := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+script+")"))
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
	until := func(condition string) {
		rig.Eventually(t, condition, func() bool { return evaluate(condition) == "true" })
	}
	until(`!!connection`)
	evaluate(`echo("before")`)
	until(`seen.length >= 2`)
	relay.CloseClientConnections()
	evaluate(`echo("meanwhile")`)
	until(`seen.length >= 4`)
	if seen := evaluate(`seen.map((m) => m.status ?? m.result.content[0].text)`); seen != "running,before,running,meanwhile" || !resumed.Load() {
		t.Errorf("saw %q; resumed: %v", seen, resumed.Load())
	}
}
