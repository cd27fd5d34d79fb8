package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/policy"
)

func awaitWork(r *rig.Rig, status string, count int) (listed []store.Work) {
	r.T.Helper()
	rig.Eventually(r.T, fmt.Sprintf("%d pieces of work are %s", count, status), func() bool {
		time.Sleep(100 * time.Millisecond)
		r.JSON(&listed, "work", "list", "--status", status)
		return len(listed) == count
	})
	return listed
}

func TestWorkIncidentExample(t *testing.T) {
	t.Parallel()
	r, address := rig.New(t, ""), rig.FreeAddress(t)
	r.Check(os.CopyFS(r.Config, os.DirFS(filepath.Join("..", "examples", "incident"))))
	program := filepath.Join(t.TempDir(), "demo.exe")
	if output, err := exec.Command("go", "build", "-o", program, "../examples/incident/demo").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if result := r.Try("", "validate"); result.Status != 0 || strings.Contains(result.Stderr, "warning") {
		t.Errorf("validate: %+v", result)
	}
	demo := rig.Start(t, exec.Command(program, "-listen", address))
	awaitOutput(r, demo, "listening")
	r.Start("serve", "-t", "demo="+address, "--bind", rig.FreeAddress(t))
	awaitOutput(r, demo, `#oncall: "P1 INC-1: Checkout is down"`)
	awaitWork(r, "succeeded", 2)
	rig.WantText(t, r.Run("work", "show", "2"), "lane      explore", "Find the cause of incident <event_data>INC-1</event_data>.",
		"Cause of INC-1: The disk of db-1 is full.", "I tried to close it. Error:")
	if strings.Contains(demo.Output.String(), "close_incident") {
		t.Error("the explore lane closed an incident")
	}
	rig.WantText(t, r.Run("status"), "automation/triage")
}

func TestWorkInterruptedByACrashIsReportedAndNotRunAgain(t *testing.T) {
	t.Parallel()
	var asked, hungUp atomic.Int32
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); asked.Add(1) == 1 {
			<-r.Context().Done()
			hungUp.Add(1)
		}
		fmt.Fprint(w, `{"choices":[{"message":{"role":"assistant","content":"all done"}}]}`)
	}))
	t.Cleanup(model.Close)
	r := rig.New(t, fmt.Sprintf(`
servers: team: preset: "toolbox"
gateway: bind: %q
agents: nova: {servers: team: {}, delegates_to: orion: {}}
agents: orion: {servers: team: {}, runtime: "openai-compat", model: {base_url: %q, name: "m"}}`, rig.FreeAddress(t), model.URL))
	rig.WantText(t, r.Run("plan"), "delegates_to")
	serve := startServe(r)
	const request = `{"agent_id":"orion","prompt":"Count the stock"}`
	rig.WantText(t, r.Try("", "call", "--lane", "explore", "nova", "team.send_to_agent", request).Stderr, "explore")
	r.Run("call", "nova", "team.send_to_agent", request)
	rig.Eventually(t, "the model is asked", func() bool { return asked.Load() == 1 })
	serve.Kill()
	rig.Eventually(t, "the agent has died with serve", func() bool { return hungUp.Load() == 1 })
	rig.WantText(t, r.Run("work", "list"), "delegation/nova/orion", "interrupted")

	startServe(r)
	r.Run("call", "nova", "team.send_to_agent", request)
	awaitWork(r, "succeeded", 1)
	if awaitWork(r, "interrupted", 1); asked.Load() != 2 {
		t.Errorf("the model was asked %d times", asked.Load())
	}
	r.Run("work", "retry", "1")
	awaitWork(r, "succeeded", 2)
	rig.WantText(t, r.Run("work", "show", "1"), "Count the stock", "all done", "attempt   2")
	rig.WantText(t, r.Try("", "work", "cancel", "1").Stderr+r.Try("", "work", "show", "x").Stderr+r.Try("", "work", "list", "--status", "done").Stderr,
		"has ended already", `work "x" was not found`, `no status "done"`)
	r.Env = append(r.Env, "DUDUCLAW_AGENT_ID=nova")
	rig.WantText(t, r.Try("", "work", "show", "1").Stderr+r.Try("", "work", "retry", "1").Stderr, "belongs to another agent", "is for operators")
}

func TestToolboxUnderTheSDKInBothEras(t *testing.T) {
	t.Parallel()
	r := rig.New(t, `servers: team: preset: "toolbox"`+"\nagents: nova: servers: team: {}")
	r.Apply()
	for _, version := range []string{wire.LegacyVersion, wire.ModernVersion} {
		client := mcp.NewClient(&mcp.Implementation{Name: "sdk", Version: "1"}, nil)
		transport := &mcp.CommandTransport{Command: r.Command("mcp-proxy", "--agent", "nova", "--server", "team")}
		session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
		r.Check(err)
		listed, err := session.ListTools(t.Context(), nil)
		r.Check(err)
		if got := session.InitializeResult().ProtocolVersion; got != version || len(listed.Tools) != len(policy.ToolboxEffects()) {
			t.Errorf("asked for %s, and got %s with %d tools", version, got, len(listed.Tools))
		}
		call := func(tool, name, value string) string {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: map[string]string{name: value}})
			r.Check(err)
			return fmt.Sprint(result.IsError, " ", result.Content[0].(*mcp.TextContent).Text)
		}
		call("memory_store", "content", "spoke "+version)
		rig.WantText(t, call("memory_search", "query", "spoke"), "false {", "spoke "+version)
		rig.WantText(t, call("events_list", "server", "none"), `false {"events":[]}`)
		rig.WantText(t, call("send_to_agent", "agent_id", "nova"), "true prompt is required")
		r.Check(session.Close())
	}
}
