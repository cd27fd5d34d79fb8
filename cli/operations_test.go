package cli_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func TestMetricsOnLoopbackAndBehindAKey(t *testing.T) {
	s := newEventsScene(t, eventserver.Options{Modes: []string{"push"}})
	bind := rig.FreeAddress(t)
	s.Env = append(s.Env, "MAIN="+gatewayMain, "OTHER="+gatewayOther)
	s.More = gatewayServers + gatewayMainKey + `keys: other: {secret: "other", role: "member"}` + "\n"
	s.Declare("")
	g := gatewayServe(s.Rig, "serve")
	awaitSubscription(s, reconcile.Ready, "by push")
	s.Emit(`{}`)
	awaitEventAudit(s, "mcp_event_delivered")
	g.want(200, `"result"`, "POST", "/mcp/v1/call", gatewayMain, gatewayCall("up.echo", `{}`))
	s.Try("", "call", "nova", "up.remove") // in another process

	g.want(200, `"ok"`, "GET", "/readyz", "", "")
	g.want(401, "", "GET", "/metrics", "", "")
	g.want(403, "role", "GET", "/metrics", gatewayMain, "")
	_, page := g.want(200, "duduclaw_store_up 1\n", "GET", "/metrics", gatewayOther, "")
	for _, sample := range []string{
		`calls_total{agent="nova",server="up",verdict="allow",outcome="sent"} 1`,
		`calls_total{agent="nova",server="up",verdict="block",outcome="refused"} 1`,
		`call_duration_seconds_bucket{server="up",le="+Inf"} 1`,
		`events_total{agent="nova",server="tracker"} 1`, `event_lag_seconds_count{server="tracker"} 1`,
		`conditions{kind="subscription",state="Ready"} 1`, `queue_depth 0`, `approvals_pending 0`,
	} {
		if !strings.Contains(string(page), "\nduduclaw_"+sample+"\n") {
			t.Errorf("no %s in:\n%s", sample, page)
		}
	}
	if problems, err := promlint.New(strings.NewReader(string(page))).Lint(); len(problems) > 0 || err != nil {
		t.Errorf("Prometheus's own parser says %v, %v", problems, err)
	}

	s.More += fmt.Sprintf("metrics: bind: %q", bind)
	s.Declare("")
	awaitOutput(s.Rig, g.Process, "serving metrics")
	g.url = "http://" + bind
	for host, want := range map[string]string{bind: `outcome="sent"} 1` + "\n", "rebound.example": "only to a loopback Host"} {
		response := g.open("GET", "/metrics", "", "", "Host", host)
		body, _ := io.ReadAll(response.Body)
		if response.Body.Close(); !strings.Contains(string(body), want) {
			t.Errorf("as %s: %s", host, body)
		}
	}
}

func TestTraceContextPassesThroughInEveryPairOfEras(t *testing.T) {
	t.Parallel()
	const trace = `"traceparent":"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01","tracestate":"a=1","baggage":"b=2"`
	server := mcp.NewServer(&mcp.Implementation{Name: "traced", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "trace"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		meta := r.Params.Meta
		seen := fmt.Sprintf(`"traceparent":%q,"tracestate":%q,"baggage":%q`, meta["traceparent"], meta["tracestate"], meta["baggage"])
		return &mcp.CallToolResult{Meta: mcp.Meta{"tracestate": "back=1"}, Content: []mcp.Content{&mcp.TextContent{Text: seen}}}, nil, nil
	})
	for _, era := range []string{"legacy", "modern"} {
		web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
		t.Cleanup(web.Close)
		r := rig.New(t, fmt.Sprintf(`servers: up: {url: %q, era: %q}, agents: nova: servers: up: {}, secrets: main: env: "MAIN", `, web.URL, era)+gatewayMainKey)
		r.Env = append(r.Env, "MAIN="+gatewayMain)
		r.Apply()
		older, newer := startProxy(t, r).initialize(), startProxy(t, r)
		const call = `{"name":"trace","arguments":{},%s}`
		_, overHTTP := gatewayServe(r, "http-server", "--bind", "127.0.0.1:0").want(200, "", "POST", "/mcp/v1/call", gatewayMain, gatewayCall("up.trace", `{},"_meta":{`+trace+`}`))
		for client, reply := range map[string][]byte{
			"legacy":  older.await(older.request("tools/call", fmt.Sprintf(call, `"_meta":{`+trace+`}`))),
			"modern":  newer.await(newer.request("tools/call", fmt.Sprintf(call, strings.Replace(modernMeta, "{", "{"+trace+",", 1)))),
			"gateway": overHTTP,
		} {
			if !strings.Contains(string(reply), fmt.Sprintf("%q", trace)) || rawjson.GetText(reply, "result", "_meta", "tracestate") != "back=1" {
				t.Errorf("a %s client of a %s server got %s", client, era, reply)
			}
		}
	}
}

func TestNewerStoreOrHomeIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	for file, makeNewer := range map[string]func(r *rig.Rig, path string){
		"state.db": func(r *rig.Rig, path string) {
			db, err := sql.Open("sqlite", path)
			r.Check(err)
			defer db.Close()
			_, err = db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`)
			r.Check(err)
		},
		"applied.json": func(r *rig.Rig, path string) {
			for _, path := range []string{filepath.Join(r.Home, "selection.json"), path} { // in the order of an apply
				r.Check(os.WriteFile(path, []byte(`{"version": 9999}`), 0o600))
			}
		},
	} {
		r := rig.New(t, `servers: team: preset: "toolbox", agents: nova: servers: team: {}`)
		r.Apply()
		r.Run("call", "nova", "team.memory_store", `{"content": "x"}`)
		path := filepath.Join(r.Home, file)
		makeNewer(r, path)
		before, _ := os.ReadFile(path)
		for _, command := range [][]string{{"serve"}, {"http-server", "--bind", "127.0.0.1:0"}, {"events", "list"}, {"state", "export"}} {
			p := r.Start(command...)
			awaitOutput(r, p, "duduclaw: error: ")
			<-p.Exited
			if status := p.Stop(); status != 1 || !strings.Contains(p.Output.String(), "upgrade duduclaw") {
				t.Errorf("%s with a newer %s: status %d", command, file, status)
			}
		}
		if after, _ := os.ReadFile(path); string(after) != string(before) {
			t.Errorf("%s was changed", file)
		}
	}
}
