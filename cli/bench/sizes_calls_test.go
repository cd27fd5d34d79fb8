//go:build bench && linux

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func sizeTools(s *sizeRun, tools int) {
	s.apply(fmt.Sprintf(`
servers: up: {command: "mcpbench", args: ["upstream", "--tools", "%d"]}
servers: far: url: %q
agents: nova: {servers: {up: {}, far: {}}, %s}`, tools, startUpstream(s.t, "--tools", fmt.Sprint(tools)), twentyRules("up")))
	s.commands("tools nova --refresh", "lock")
	s.command("apply, of the lock", s.Command("apply", "--auto-approve"))
	s.commands("lock --check", "validate", "plan", "tools nova", "status", "doctor", `call nova up.echo {"text":"x"}`)
	for _, front := range [][2]string{{"mcp-proxy", "up"}, {"mcp-remote-bridge", "far"}} {
		s.relay(front[0]+", tools/list", front[0], front[1], sizeList, tools)
		s.relay(front[0]+", a first call", front[0], front[1], sizeCall("echo"), 1)
	}
	s.serve("serve")
	s.post("/mcp, tools/list", "/mcp", sizeList, 2*tools)
	s.post("/mcp/servers/NAME, tools/list", "/mcp/servers/far", sizeList, tools)
	s.gateway("a call", "up", "echo", 1)
	s.pages("/overview", "/tools", "/servers")
	s.rpc("mcp.tool_effects", `{"agent_id":"nova"}`)
	s.stop()
}

func sizeResults(s *sizeRun, size int) {
	const prose = "2026-01-31 09:14:02 ticket 4711: the \"billing\" volume of db-3 reached 98%, and writes are failing; see https://tracker.example.com/i/4711.\n"
	var log strings.Builder
	for person := 0; log.Len() < size; person++ {
		fmt.Fprintf(&log, "Reported by user%d@example.com from 192.0.2.7.\n%s", person, strings.Repeat(prose, 30))
	}
	text := rawjson.Quote(log.String()[:size])
	for _, variant := range []struct {
		name   string
		sse    bool
		fields string
	}{
		{"JSON", false, ""},
		{"SSE", true, ""},
		{"JSON, redacted", false, "redact: profiles: {credentials: {}, email: {}, ip: {}, card: {}}"},
		{"JSON, restorable", false, `redact: {profiles: {email: {}, ip: {}}, restore: "up.*": {}}`}, // which seals each original in the store
	} {
		provider := oauthtest.Start(s.t, oauthtest.Options{MCP: answerCalls(text, variant.sse)})
		s.apply(fmt.Sprintf("servers: up: {url: %q, auth: oauth: {}}\nagents: nova: {servers: up: {}, %s}", provider.URL, variant.fields))
		s.login(provider)
		s.relay("mcp-remote-bridge, "+variant.name, "mcp-remote-bridge", "up", sizeCall("whoami"), size)
		s.command("call, "+variant.name, s.Command("call", "nova", "up.whoami"))
		if redacted := !strings.Contains(s.Run("call", "nova", "up.whoami"), "@example.com"); redacted != (variant.fields != "") {
			s.t.Fatalf("%s: redacted is %v", variant.name, redacted)
		}
		s.serve("http-server")
		s.gateway(variant.name, "up", "whoami", size)
		s.stop()
	}
}

// answerCalls is a server that answers each call with text, a JSON string.
func answerCalls(text []byte, sse bool) http.HandlerFunc {
	contentType, prefix := "application/json", ""
	if sse {
		contentType, prefix = "text/event-stream", "data: "
	}
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut body is no call
		if rawjson.GetText(body, "method") != "tools/call" {
			r.Body = io.NopCloser(bytes.NewReader(body))
			oauthtest.ServeWhoami(w, r, "")
			return
		}
		w.Header().Set("Content-Type", contentType)
		fmt.Fprintf(w, `%s{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":`, prefix, rawjson.Get(body, "id"))
		_, _ = w.Write(text) // the caller checks what arrives
		fmt.Fprint(w, "}]}}\n\n")
	}
}
