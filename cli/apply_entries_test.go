package cli_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A desktop app starts its entries in the root directory, with none of the shell's variables.
func TestAnEntryRunsFromTheRootWithNoEnvironment(t *testing.T) {
	t.Parallel()
	server, err := exec.LookPath("testserver")
	if err != nil {
		t.Fatal(err)
	}
	r, h := applyRig(t, `secrets: mine: env: "MINE"
		servers: up: {command: "testserver", cwd: "work", env: {PATH: `+string(rawjson.Quote(filepath.Dir(server)))+`, TOKEN: secret: "mine"}}
		agents: nova: servers: up: {}`)
	r.Write("work/readme", "")
	r.Apply()
	var entry struct {
		Command string            `json:"command"`
		Args    []string          `json:"args"`
		Env     map[string]string `json:"env"`
	}
	r.Check(json.Unmarshal(rawjson.Get([]byte(applyRead(r, h.EntriesPath("nova"))), "mcpServers", "up"), &entry))
	if !filepath.IsAbs(entry.Command) {
		t.Fatalf("the entry runs %s", entry.Command)
	}
	cmd := exec.Command(entry.Command, entry.Args...)
	cmd.Dir, cmd.Env = "/", []string{"GORACE=atexit_sleep_ms=0"}
	for name, value := range entry.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	r.Check(err)
	defer session.Close()
	call := func(tool, argument, value string) string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: map[string]string{argument: value}})
		r.Check(err)
		return result.Content[0].(*mcp.TextContent).Text
	}
	if got := call("getenv", "text", "TOKEN"); got != "canary-mine" {
		t.Errorf("the server's secret is %q", got)
	}
	call("write", "path", "made")
	applyRead(r, filepath.Join(r.Config, "work", "made"))
}

func TestAServerNeverLearnsWhereTheKeysAre(t *testing.T) {
	t.Parallel()
	r := rig.New(t, gateConfig(""))
	r.Env = append(r.Env, "DUDUCLAW_IDENTITY="+filepath.Join(r.Home, "identity.key"), "SOPS_AGE_KEY=canary")
	r.Apply()
	c := startProxy(t, r).initialize()
	for name, want := range map[string]string{"DUDUCLAW_IDENTITY": "", "DUDUCLAW_HOME": "", "SOPS_AGE_KEY": "", "HOME": filepath.Dir(r.Home)} {
		c.wantText(c.startCall("getenv", `{"text":"`+name+`"}`), want)
	}
}

func TestAnImportedReferenceIsReadByApplyAlone(t *testing.T) {
	t.Parallel()
	r, h := applyRig(t, "")
	r.Write("app/.mcp.json", `{"mcpServers": {"up": {"command": "testserver", "env": {"A_TOKEN": "${MINE}", "B_TOKEN": "${ABSENT}"}}}}`)
	r.Run("import", "--agent", "nova", "app/.mcp.json")
	rig.WantText(t, applyRead(r, filepath.Join(r.Config, "import-nova.cue")), `"MINE"`, `"ABSENT"`, "!canary")
	r.Fails("the environment variable ABSENT is not set", "apply", "--auto-approve")
	r.Fails(`secret "absent" has no value`, "call", "nova", "up.getenv", `{"text":"B_TOKEN"}`)
	for _, path := range []string{filepath.Join(r.Config, "app", ".mcp.json"), h.EntriesPath("nova")} {
		rig.WantText(t, applyRead(r, path), "mcp-proxy", "!canary", "!MINE", "!ABSENT")
	}
}

func TestPlanShowsAnEditedEntryAndApplyKeepsTheRest(t *testing.T) {
	t.Parallel()
	r := rig.New(t, `servers: up: command: "testserver", agents: nova: {workspace: "work", servers: up: {}}`)
	const theirs = `"other": {"url": "https://other.example", "oauth": {"clientId": "c"}}`
	r.Write("work/.mcp.json", `{"approved": ["other"], "mcpServers": {`+theirs+`}}`)
	r.Apply()
	path := filepath.Join(r.Config, "work", ".mcp.json")
	r.Write("work/.mcp.json", string(rawjson.Set([]byte(applyRead(r, path)), []byte(`"elsewhere"`), "mcpServers", "up", "command")))
	rig.WantText(t, r.Run("plan"), "Changed outside duduclaw", path+" (edited)", "~ up", "!other")
	r.Apply()
	rig.WantText(t, applyRead(r, path), `"approved": ["other"]`, theirs, "!elsewhere")
}

func TestPlanRefusesARuleThatCanNeverApply(t *testing.T) {
	t.Parallel()
	for rule, want := range map[string]string{
		`tool: "write"`: "can never match",
		`tool: "up.write", when: {field: "n", op: "gt", value: "5"}`: "must be a number",
		`tool: "up.write", when: {field: "n", op: "in", value: []}`:  "not empty",
	} {
		rig.New(t, gateConfig(`dead: {verdict: "block", `+rule+`}`)).Fails(want, "plan")
	}
}
