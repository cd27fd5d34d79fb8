package cli_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema/home"
)

// serveConfig is a whole file in which one rule has that verdict.
func serveConfig(verdict string) string {
	return `package acme
name: "acme"
servers: team: preset: "toolbox"
agents: nova: servers: team: {}
agents: nova: action_rules: it: {tool: "team.memory_search", verdict: "` + verdict + `"}
`
}

func serveRig(t *testing.T, verdict string) *rig.Rig {
	t.Parallel()
	r := rig.New(t, "")
	r.Write("duduclaw.cue", serveConfig(verdict))
	return r
}

func startServe(r *rig.Rig, args ...string) *rig.Process {
	r.T.Helper()
	p := r.Start(append([]string{"serve"}, args...)...)
	awaitOutput(r, p, "serving")
	return p
}

func awaitOutput(r *rig.Rig, p *rig.Process, part string) {
	r.T.Helper()
	rig.Eventually(r.T, "the output has "+part, func() bool { return strings.Contains(p.Output.String(), part) })
}

func serveVerdictIs(r *rig.Rig, verdict string) bool {
	policy, _ := os.ReadFile(filepath.Join(r.Home, "agents", "nova", "policy.json"))
	return strings.Contains(string(policy), `"verdict": "`+verdict+`"`)
}

func awaitVerdict(r *rig.Rig, verdict string) {
	r.T.Helper()
	rig.Eventually(r.T, "the verdict is "+verdict, func() bool { return serveVerdictIs(r, verdict) })
}

func wantVerdict(r *rig.Rig, verdict string) {
	r.T.Helper()
	if !serveVerdictIs(r, verdict) {
		r.T.Fatalf("the verdict is no longer %s", verdict)
	}
}

func awaitStatus(r *rig.Rig, what string, holds func(ops.Status) bool) (status ops.Status) {
	r.T.Helper()
	rig.Eventually(r.T, what, func() bool {
		status = ops.Status{}
		if r.JSON(&status, "status"); holds(status) {
			return true
		}
		time.Sleep(100 * time.Millisecond)
		return false
	})
	return status
}

func TestServeFlipsTheVerdictInARunningProxy(t *testing.T) {
	r := serveRig(t, "allow")
	serve := startServe(r)
	changed := make(chan struct{}, 10)
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
	})
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: r.Command("mcp-proxy", "--agent", "nova", "--server", "team")}, nil)
	r.Check(err)
	defer session.Close()
	search := func() error {
		_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "memory_search", Arguments: map[string]any{"query": "x"}})
		return err
	}
	_, err = session.ListTools(t.Context(), nil)
	r.Check(err)
	r.Check(search())

	r.Write("duduclaw.cue", serveConfig("block"))
	rig.Eventually(t, "the call is refused", func() bool { return search() != nil })
	if err := search(); !strings.Contains(err.Error(), `"it"`) {
		t.Errorf("the refusal does not name the rule: %v", err)
	}
	rig.Eventually(t, "the client hears of it", func() bool { return len(changed) > 0 })
	r.Write("duduclaw.cue", serveConfig("allow"))
	rig.Eventually(t, "the call passes again", func() bool { return search() == nil })
	if status := serve.Stop(); status != 0 {
		t.Errorf("exit status %d", status)
	}
}

func TestServeKeepsTheLastGoodConfigAndRepairsDrift(t *testing.T) {
	r := serveRig(t, "block")
	startServe(r)
	for _, broken := range []struct{ content, complaint string }{
		{serveConfig("deny"), "duduclaw.cue:5"},
		{"package acme\nname: \"acme\"\n", "declares no agent"},
		{"", "duduclaw.cue"},
		{serveConfig("allow") + `tests: "no searching": {agent: "nova", tool: "team.memory_search", expect: "block"}`, "no searching"},
	} {
		r.Write("duduclaw.cue", broken.content)
		awaitStatus(r, "status says "+broken.complaint, func(s ops.Status) bool { return strings.Contains(s.Error, broken.complaint) && !s.Healthy })
		wantVerdict(r, "block")
	}
	r.Check(os.Remove(filepath.Join(r.Home, "agents", "nova", "policy.json")))
	awaitVerdict(r, "block")

	r.Write("duduclaw.cue", serveConfig("ask"))
	awaitVerdict(r, "ask")
	awaitStatus(r, "all is well", func(s ops.Status) bool { return s.Healthy && s.Serving })
}

func TestServeWaitsForAFileThatIsStillBeingWritten(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	r := serveRig(t, "block")
	startServe(r)
	// A child holds the file, as one that this process held could leak into another test's fork.
	writer := exec.Command("sh", "-c", "cat > duduclaw.cue")
	writer.Dir = r.Config
	input, err := writer.StdinPipe()
	r.Check(err)
	rig.Start(t, writer)
	valid, rest, _ := strings.Cut(serveConfig("ask"), "agents: nova: action_rules")
	fmt.Fprint(input, valid)
	awaitStatus(r, "status says why it waits", func(s ops.Status) bool { return strings.Contains(s.Waiting, "open for writing") })
	wantVerdict(r, "block")
	fmt.Fprint(input, "agents: nova: action_rules", rest)
	r.Check(input.Close())
	awaitVerdict(r, "ask")
}

func TestServeHoldsAnotherBranch(t *testing.T) {
	r := serveRig(t, "block")
	git := func(args ...string) {
		cmd := exec.Command("git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Dir, cmd.Env = r.Config, r.Env
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("git %q: %v\n%s", args, err, output)
		}
	}
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("no git")
	}
	ran := filepath.Join(t.TempDir(), "ran")
	git("init", "-b", "main")
	git("add", ".")
	git("commit", "-m", "first")
	git("checkout", "-b", "theirs")
	r.Write("duduclaw.cue", serveConfig("allow")+fmt.Sprintf("secrets: s: command: [\"touch\", %q]\nchannels: c: webhook: secret: \"s\"\n", ran))
	git("commit", "-am", "second")
	git("checkout", "main")
	serve := startServe(r)

	git("checkout", "theirs")
	isHeld := func(s ops.Status) bool { return s.Held != nil && strings.Contains(s.Held.Reason, `"theirs"`) }
	awaitStatus(r, "the change is held", isHeld)
	if report := r.Run("status"); !strings.Contains(report, `"block"`) || !strings.Contains(report, `"allow"`) {
		t.Errorf("status lacks the plan:\n%s", report)
	}
	serve.Stop()
	serve = startServe(r)
	awaitStatus(r, "it is still held after a restart", isHeld)
	wantVerdict(r, "block")
	if _, err := os.Stat(ran); err == nil {
		t.Fatal("the branch's command ran unasked")
	}

	serve.Stop()
	startServe(r, "--auto-approve")
	wantVerdict(r, "allow")
	git("checkout", "main")
	awaitVerdict(r, "block")
}

func TestServeHoldsWhatAnAgentCouldHaveEdited(t *testing.T) {
	r := serveRig(t, "ask")
	const atlas = "agents: atlas: servers: team: {}\n"
	workspace := "agents: nova: workspace: \".\"\n" + atlas
	r.Write("duduclaw.cue", serveConfig("ask")+workspace)
	startServe(r)
	r.Write("duduclaw.cue", serveConfig("block")+workspace) // only tightens
	awaitVerdict(r, "block")
	// Dropping the workspace, or the agent with it, would lift the hold on the next change.
	withoutNova := strings.ReplaceAll(serveConfig("block"), "nova", "atlas")
	for _, change := range [][2]string{{serveConfig("block") + atlas, "workspace"}, {withoutNova, "granted → none"}, {serveConfig("allow") + workspace, `"allow"`}} {
		r.Write("duduclaw.cue", change[0])
		awaitStatus(r, "the change is held", func(s ops.Status) bool {
			return s.Held != nil && strings.Contains(s.Held.Reason, "workspace") && strings.Contains(s.Held.Text, change[1])
		})
		wantVerdict(r, "block")
	}
	r.Apply()
	wantVerdict(r, "allow")
	awaitStatus(r, "nothing is held", func(s ops.Status) bool { return s.Healthy })
}

func TestServeFollowsSecretsAndRunsCommandsOnce(t *testing.T) {
	r := serveRig(t, "allow")
	secrets := `secrets: {token: file: "keys/token", other: command: ["sh", "-c", "echo >> ../runs; echo value"]}
servers: up: {command: "testserver", env: {TOKEN: secret: "token", OTHER: secret: "other"}}
agents: nova: servers: up: {}
`
	r.Write("duduclaw.cue", serveConfig("allow")+secrets)
	startServe(r)
	awaitStatus(r, "the secret is stalled", func(s ops.Status) bool { return len(s.StalledSecrets) == 1 && !s.Healthy })
	if report := r.Run("status"); !strings.Contains(report, "secret token has no value, which stalls nova/up") {
		t.Errorf("status:\n%s", report)
	}
	h, err := home.Locate(r.Home)
	r.Check(err)
	for _, value := range []string{"first", "second"} {
		r.Write("keys/token", value)
		rig.Eventually(t, "the agent has the "+value+" value", func() bool {
			bundle, err := h.ReadBundle("nova")
			return err == nil && bundle.Secrets["token"] == value
		})
	}
	if runs, _ := os.ReadFile(filepath.Join(r.Config, "..", "runs")); len(runs) != 1 {
		t.Errorf("the command ran %d times", len(runs))
	}
}

func TestServeKeepsWhatASeparateApplyChose(t *testing.T) {
	r := serveRig(t, "ask")
	tagged := func(more string) {
		r.Write("duduclaw.cue", strings.Replace(serveConfig("ask"), `"ask"`, `string @tag(v)`, 1)+more)
	}
	tagged("")
	startServe(r, "-t", "v=allow")
	r.Run("apply", "--auto-approve", "-t", "v=block")
	tagged(`agents: other: servers: team: {}`)
	awaitStatus(r, "the edit is applied", func(s ops.Status) bool { return s.Agents == 2 })
	wantVerdict(r, "block")

	elsewhere := t.TempDir()
	r.Check(os.WriteFile(filepath.Join(elsewhere, "duduclaw.cue"), []byte(serveConfig("ask")), 0o600))
	r.Run("-C", elsewhere, "apply", "--auto-approve", "-t", "")
	r.Write("duduclaw.cue", serveConfig("allow"))
	awaitStatus(r, "serve does not undo it", func(s ops.Status) bool { return s.Held != nil && strings.Contains(s.Held.Reason, elsewhere) })
	wantVerdict(r, "ask")
}

func TestStatusShowsToolsThatTheLockHides(t *testing.T) {
	t.Parallel()
	const config = `servers: up: {command: "testserver", args: ["-describe", %q]}, agents: nova: servers: up: {}`
	r := rig.New(t, fmt.Sprintf(config, "before"))
	r.Apply()
	r.Run("lock")
	r.SetConfig(fmt.Sprintf(config, "after"))
	r.Apply()
	r.Try("", "call", "nova", "up.echo") // refused, once the gate has listed the tools
	if report := r.Run("status"); !strings.Contains(report, "1 tool hidden, as new or changed since the lock: echo") {
		t.Errorf("status:\n%s", report)
	}
}

func TestServeIsAloneInItsHomeAndLogsJSON(t *testing.T) {
	r := serveRig(t, "allow")
	serve := startServe(r, "--log-format", "json")
	second := r.Try("", "serve", "--log-format", "json")
	if second.Status != 1 || !strings.Contains(second.Stderr, fmt.Sprintf("another serve (process %d)", serve.Process.Pid)) {
		t.Errorf("a second serve: %+v", second)
	}
	serve.Kill()
	for line := range strings.Lines(serve.Output.String() + second.Stderr) {
		var record map[string]any
		if err := json.Unmarshal([]byte(line), &record); err != nil || record["msg"] == nil {
			t.Errorf("not a JSON record: %s", line)
		}
	}
	startServe(r)
}

func TestServeScratchRunsTheQuickstartAndLeavesNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t, "")
	r.Check(os.CopyFS(r.Config, os.DirFS(filepath.Join("..", "examples", "quickstart"))))
	before, err := fs.Glob(os.DirFS(r.Config), "*")
	r.Check(err)
	serve := startServe(r, "--scratch")
	awaitOutput(r, serve, "Then change")
	steps := regexp.MustCompile(`(?m)^  .*\n`).FindAllString(serve.Output.String(), -1)
	shell := exec.Command("sh", "-ec", strings.Join(steps, ""))
	shell.Env = r.Env
	output, err := shell.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "The launch is on Friday.") || !strings.Contains(string(output), "mcpServers") {
		t.Fatalf("the suggested steps: %v\n%s", err, output)
	}
	scratch := regexp.MustCompile(`--home '(.*)'`).FindStringSubmatch(steps[0])[1]
	serve.Stop()
	for _, path := range []string{scratch, r.Home} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s was left behind", path)
		}
	}
	if after, _ := fs.Glob(os.DirFS(r.Config), "*"); len(after) != len(before) {
		t.Errorf("the config directory now has %q", after)
	}
}

func TestServeScratchLeavesClientsFilesAlone(t *testing.T) {
	t.Parallel()
	r := rig.New(t, `servers: team: preset: "toolbox"
agents: nova: {servers: team: {}, runtime: "cursor", client_file: "mine.json", replaces: old: {}}
agents: vega: {servers: team: {}, workspace: "work"}`)
	const mine = `{"mcpServers": {"old": {"command": "kept"}}}`
	r.Write("mine.json", mine)
	startServe(r, "--scratch").Stop()
	after, _ := os.ReadFile(filepath.Join(r.Config, "mine.json"))
	if _, err := os.Stat(filepath.Join(r.Config, "work")); err == nil || string(after) != mine {
		t.Errorf("the workspace was made, or the client's file is now %s", after)
	}
}
