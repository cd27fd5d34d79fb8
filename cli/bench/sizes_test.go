//go:build bench && linux

package bench

import (
	"cmp"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/home"
)

var shrink = flag.Int("shrink", 1, "divide the large sizes of TestSizes by this") //nolint:gochecknoglobals // flags are parsed before any test

// TestSizes times each command and route once at a small and at a large size.
// Growth is linear or better if a cost at the full size is at most ten times that with -shrink 10.
func TestSizes(t *testing.T) {
	for _, dimension := range []struct {
		name         string
		small, large int
		measure      func(*sizeRun, int)
	}{
		{"agents", 1, 10_000, sizeAgents},
		{"tools", 5, 5000, sizeTools},
		{"bytes", 100, 16 << 20, sizeResults},
		{"records", 100, 1_000_000, sizeRecords},
	} {
		t.Run(dimension.name, func(t *testing.T) {
			small, large := &sizeRun{t: t}, &sizeRun{t: t}
			dimension.measure(small, dimension.small)
			defer func() { // what was measured before a failure too
				table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
				fmt.Fprintf(table, "\n%s\t%d: ms\t%d: ms\tCPU ms\tpeak MiB\n", dimension.name, dimension.small, dimension.large / *shrink)
				for i, row := range large.rows {
					fmt.Fprintf(table, "  %s\t%.1f\t%.1f\t%.0f\t%.0f\n", row.what, small.rows[i].cost["ms"], row.cost["ms"], row.cost["cpu"], row.cost["MiB"])
				}
				table.Flush()
			}()
			dimension.measure(large, dimension.large / *shrink)
		})
	}
}

func sizeAgents(s *sizeRun, agents int) {
	s.Rig = planConfig(s.t, agents)
	s.Env = append(s.Env, "KEY="+sizeKey)
	s.Write("more.cue", "package acme\n"+sizeGateway("a0")+`
servers: up: {command: "mcpbench", args: ["upstream"]}
agents: solo: servers: up: {}
keys: solo: {secret: "other", agent: "solo"}
secrets: other: env: "TOKEN"
tests: admin: {agent: "*", tool: "s0.admin_x", expect: "block"}`)
	for _, args := range []string{"init -q", "add .", "-c user.name=bench -c user.email=bench@example.com commit -qm config"} {
		git := exec.Command("git", strings.Fields(args)...)
		git.Dir, git.Env = s.Config, s.Env
		s.Check(git.Run())
	}
	s.commands("validate", "test", "explain a0 s0.admin_x", "apply --auto-approve", "plan")
	edit := func(n int) {
		s.Write("edit.cue", fmt.Sprintf("package acme\nagents: a0: action_rules: edit: {tool: \"s0.t%d\", verdict: \"ask\"}\n", n))
	}
	edit(1)
	s.commands("plan --against HEAD", "apply --auto-approve", "status", "secret list", "tools solo", `call solo up.echo {"text":"x"}`)
	s.serve("serve", "serving")
	applied := strings.Count(s.server.Output.String(), "applied")
	s.served("serve, a reload", func() {
		edit(2)
		rig.Eventually(s.t, "the edit is applied", func() bool { return strings.Count(s.server.Output.String(), "applied") > applied })
	})
	s.server.Stop()
	s.commands("doctor") // which asks each of an agent's ten servers for its tools
}

func sizeTools(s *sizeRun, tools int) {
	s.apply(fmt.Sprintf(`
servers: up: {command: "mcpbench", args: ["upstream", "--tools", "%d"]}
servers: far: url: %q
agents: nova: {servers: {up: {}, far: {}}, %s}`, tools, startUpstream(s.t, "--tools", fmt.Sprint(tools)), twentyRules("up")))
	for _, state := range []string{"", ", locked"} {
		for _, server := range []string{"up", "far"} {
			front := map[string]string{"up": "mcp-proxy", "far": "mcp-remote-bridge"}[server]
			s.relay(front+" tools/list"+state, front, server, sizeList, tools)
			s.relay(front+" first call"+state, front, server, sizeCall("echo"), 1)
		}
		s.serve("http-server", "listening")
		s.post("/mcp/v1/call first call"+state, "/mcp/v1/call", sizeCall("up__echo"), 1)
		s.post("/mcp/servers/far tools/list"+state, "/mcp/servers/far", sizeList, tools)
		s.post("/mcp tools/list"+state, "/mcp", sizeList, 2*tools)
		s.server.Stop()
		s.commands("tools nova", "lock", "apply --auto-approve")
	}
	s.commands("lock --check", "validate")
}

func sizeResults(s *sizeRun, size int) {
	const prose = "2026-01-31 09:14:02 ticket 4711: the \"billing\" volume of db-3 reached 98%, and writes are failing; see https://tracker.example.com/i/4711.\n"
	paragraph := strings.Repeat(prose, 30) + "Reported by ops@example.com from 192.0.2.7.\n"
	text, err := json.Marshal(strings.Repeat(paragraph, size/len(paragraph)+1)[:size])
	if err != nil {
		s.t.Fatal(err)
	}
	for _, format := range []string{"JSON", "SSE"} {
		provider := oauthtest.Start(s.t, oauthtest.Options{MCP: sizeServer(text, format)})
		for _, variant := range [][2]string{{"", ""}, {", redacted", "redact: profiles: {credentials: {}, email: {}, ip: {}, card: {}}"}} {
			s.apply(fmt.Sprintf("servers: up: {url: %q, auth: oauth: {}}\nagents: nova: {servers: up: {}, %s}", provider.URL, variant[1]))
			s.login(provider)
			what := " OAuth, " + format + variant[0]
			s.relay("mcp-remote-bridge"+what, "mcp-remote-bridge", "up", sizeCall("whoami"), size)
			s.command("call"+what, s.Command("call", "nova", "up.whoami"))
			s.serve("http-server", "listening")
			s.post("/mcp/v1/call"+what, "/mcp/v1/call", sizeCall("up__whoami"), size)
			s.post("/mcp"+what, "/mcp", sizeCall("up__whoami"), size)
			s.server.Stop()
		}
	}
}

// sizeServer answers each call with text, a JSON string.
func sizeServer(text []byte, format string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a cut body is no call
		var request struct {
			ID     any    `json:"id"`
			Method string `json:"method"`
		}
		if json.Unmarshal(body, &request) != nil || request.Method != "tools/call" {
			r.Body = io.NopCloser(strings.NewReader(string(body)))
			oauthtest.ServeWhoami(w, r, "")
			return
		}
		id, _ := json.Marshal(request.ID) // it was just decoded
		w.Header().Set("Content-Type", cmp.Or(map[string]string{"SSE": "text/event-stream"}[format], "application/json"))
		fmt.Fprintf(w, `%s{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":`, map[string]string{"SSE": "data: "}[format], id)
		_, _ = w.Write(text) // the caller checks what arrives
		fmt.Fprint(w, "}]}}\n\n")
	}
}

func sizeRecords(s *sizeRun, records int) {
	s.apply(`servers: team: preset: "toolbox"` + "\nagents: nova: servers: team: {}")
	s.Run("call", "nova", "team.tasks_list") // makes the database
	db, err := sql.Open("sqlite", filepath.Join(s.Home, "state.db"))
	s.Check(err)
	_, err = db.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
		INSERT INTO events (subscription_id, event_id, agent, subscription, server, name, lane, occurred_at, received_at, suspicious, truncated, data)
		SELECT 's1', printf('e%07d', i), 'nova', 'incidents', 'tracker', 'incident.created', 'explore', $2 + i, $2 + i, FALSE, FALSE,
			CAST('{"title":"Disk full on db-3","severity":"P1","service":"billing"}' AS BLOB) FROM n`, records, time.Now().Add(-time.Hour).UnixMicro())
	s.Check(cmp.Or(err, db.Close()))

	call := home.AuditRecord{Time: time.Now().Add(-time.Hour), Event: "tool_call", Agent: "nova", Server: "tracker", Tool: "search", Effect: "read", Verdict: "allow"}
	log, err := os.Create(filepath.Join(s.Home, "security_audit.jsonl"))
	s.Check(err)
	for range records / 100 {
		_, err = log.WriteString(strings.Repeat(string(call.AppendLine(nil)), 100))
		s.Check(err)
	}
	s.Check(log.Close())

	s.commands("events list", "events list --since 1m", "events list --suspicious", "events list --limit 0", "events list --limit 0 --json",
		"audit", "audit --since 1m", "audit --verdict block", "audit --limit 0", "audit --limit 0 --json",
		"status", "doctor", "call nova team.events_list", `call nova team.events_list {"name":"rare"}`)
	s.serve("serve", "serving")
	s.server.Stop()
}
