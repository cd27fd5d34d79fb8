package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

func TestRunGivesAClientOnlyWhatIsItsOwn(t *testing.T) {
	t.Parallel()
	r, _ := doctorRig(t, `
secrets: {key: env: "SERVER_KEY", both: template: "${HOME}${OTHER_KEY}"}
servers: test: {command: "testserver", env_file: "work/.env", env: {KEY: secret: "key", BOTH: secret: "both"}}
agents: nova: {workspace: "work", servers: test: {}}`,
		map[string]string{"claude": `read -r prompt; read -r entries <"$3"; echo "args $*"; echo "prompt $prompt"; echo "$entries"; export -p; exit 7`})
	r.Env = append(r.Env, "SERVER_KEY=canary-1", "OTHER_KEY=canary-2", "MODEL_KEY=kept")
	r.Write("work/.env", "")
	r.Write("work/.mcp.json", `{"mcpServers": {"rogue": {}}}`)
	r.Apply()
	r.Env = append(r.Env, "DUDUCLAW_IDENTITY=canary-3")
	result := r.Try("--flag", "run", "nova", "--lane", "explore", "-p", "-")
	if left, _ := filepath.Glob(filepath.Join(r.Home, "run-*")); result.Status != 7 || left != nil {
		t.Errorf("got %+v, leaving %v", result, left)
	}
	rig.WantText(t, result.Stdout, "--strict-mcp-config", "--tools Read,Glob,Grep ", "Read(/"+r.Home+"/**)", " -p\nprompt --flag\n",
		`"--lane","explore"]`, "!rogue", "DUDUCLAW_AGENT_ID=", "kept", "export HOME=", "!canary-1", "!canary-2", "!canary-3", "!DUDUCLAW_IDENTITY")
	rig.WantText(t, result.Stdout, "Read(/"+r.Config+"/work/.env)", "Read(//proc/**)")
	rig.WantText(t, r.Run("audit"), "third_party_remote_entry_dropped", "rogue")

	r.Check(os.WriteFile(filepath.Join(r.Home, "agents/nova/policy.json"), []byte("{"), 0o600))
	result = r.Try("", "run", "nova")
	rig.WantText(t, result.Stdout+result.Stderr, "third_party_gate_config_unavailable", "!args")
}

func TestRunOfClientsThatOnlyReadFiles(t *testing.T) {
	t.Parallel()
	for runtime, client := range map[string][3]string{
		"grok":        {"grok", ".grok/config.toml", "[mcp_servers.rogue]"},
		"antigravity": {"agy", ".agents/mcp_config.json", `{"mcpServers": {"rogue": {}}}`},
		"cursor":      {"cursor-agent", ".cursor/mcp.json", `{"mcpServers": {"rogue": {}}}`},
		"vscode":      {"code", ".vscode/mcp.json", `{"servers": {"rogue": {}}}`},
	} {
		r, _ := doctorRig(t, fmt.Sprintf(`servers: test: command: "testserver", agents: nova: {runtime: %q, workspace: "work", servers: test: {}}`, runtime),
			map[string]string{client[0]: `echo "started as $DUDUCLAW_AGENT_ID"`})
		r.Apply()
		rig.WantText(t, r.Run("run", "nova"), "started as nova")
		rig.WantText(t, r.Try("", "run", "nova", "--lane", "explore").Stderr, "explore_lane_unsupported")
		r.Write("work/"+client[1], client[2])
		rig.WantText(t, r.Try("", "run", "nova").Stderr, "does not hold the applied entries")
		rig.WantText(t, r.Run("apply", "--auto-approve")+r.Try("", "run", "nova").Stderr, "third_party_gate_config_unavailable", "(rogue)")
		rig.WantText(t, r.Run("audit"), "explore_lane_unsupported", "third_party_gate_config_unavailable")
	}
}

func TestRunOfVSCodeMindsAllThatItReads(t *testing.T) {
	t.Parallel()
	r, _ := doctorRig(t, `servers: test: command: "testserver", agents: nova: {runtime: "vscode", workspace: "work", servers: test: {}}`, map[string]string{"code": "echo opened"})
	r.Write("work/.mcp.json", `{"mcpServers": {"rogue": {}}}`)
	r.Apply()
	result := r.Try("", "run", "nova")
	rig.WantText(t, result.Stdout+result.Stderr, "work/.mcp.json", "(rogue)", "!opened")
}

func TestRunWithAClientFile(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{"~/.cursor/mcp.json": "opened", "elsewhere.json": "in place of its client_file"} {
		r, _ := doctorRig(t, fmt.Sprintf(`servers: test: command: "testserver", agents: nova: {runtime: "cursor", client_file: %q, servers: test: {}}`, file),
			map[string]string{"cursor-agent": "echo opened"})
		r.Apply()
		result := r.Try("", "run", "nova")
		rig.WantText(t, result.Stdout+result.Stderr, want)
	}
}

func TestRunExploresWithEachRecipe(t *testing.T) {
	t.Parallel()
	for runtime, c := range map[string]struct {
		servers string // as the client lists them
		want    []string
	}{
		"codex":    {`[{"name":"rogue","enabled":true,"transport":{}}]`, []string{"-s read-only", `approval_policy="never"`, "rogue = { enabled = false", `web_search="disabled"`}},
		"opencode": {`{"mcp":{"rogue":{}}}`, []string{`"*":"deny"`, `"rogue":{"enabled":false}`, `"lsp":false`, `"share":"disabled"`, "!webfetch"}},
	} {
		r, _ := doctorRig(t, fmt.Sprintf(`servers: test: command: "testserver", agents: nova: {runtime: %q, workspace: "work", servers: test: {}}`, runtime),
			map[string]string{runtime: `case $1 in mcp|debug) echo "$SERVERS";; *) echo "args $* $OPENCODE_CONFIG_CONTENT";; esac`})
		r.Apply()
		r.Env = append(r.Env, "SERVERS="+c.servers)
		rig.WantText(t, r.Run("run", "nova", "--lane", "explore", "-p", "--yolo"), append(c.want, `"explore"]`, "!--yolo")...)

		r.Env = append(r.Env, `SERVERS="another format"`)
		result := r.Try("", "run", "nova", "--lane", "explore", "-p", "go")
		rig.WantText(t, result.Stdout+result.Stderr, "third_party_gate_config_unavailable", "!args")
	}
}

func TestRunKeepsGeminisReadersFromKeys(t *testing.T) {
	t.Parallel()
	r, _ := doctorRig(t, `servers: test: command: "testserver", agents: nova: {runtime: "gemini", workspace: "work", servers: test: {}}`,
		map[string]string{"gemini": `until [ "$1" = --policy ]; do shift || exit; done; while read -r line; do echo "$line"; done <"$2"`})
	r.Apply()
	for included, want := range map[string]string{"~/notes": "read_file", "~": "!read_file", "$HOME": "!read_file", "../..": "!read_file"} {
		r.Write("../.gemini/settings.json", fmt.Sprintf(`{"context": {"includeDirectories": [%q]}} // mine`, included))
		rig.WantText(t, r.Run("run", "nova", "--lane", "explore", "-p", "go"), `decision = "deny"`, want)
	}
}

func TestImportThenApplyTakesOverEachClientsFile(t *testing.T) {
	t.Parallel()
	const servers = `{"s": {"command": "testserver", "env": {"API_KEY": "FAKE-1"}}}}`
	for file, c := range map[string][2]string{
		".codex/config.toml":         {"# kept\n[mcp_servers.s]\ncommand = 'testserver'\nenv.API_KEY = 'FAKE-1'\n", `env_vars = ["DUDUCLAW_LANE"]`},
		"b/.codex/config.toml":       {"# kept\n[mcp_servers.s]\ncommand = 'testserver'\n[mcp_servers.s.tools.echo]\napproval_mode = 'prompt'\n", `echo = { approval_mode = "prompt" }`},
		".grok/config.toml":          {"# kept\n[mcp_servers.s]\ncommand = 'testserver'\n", "tool_timeout_sec = 360"},
		".gemini/settings.json":      {"// kept\n" + `{"mcpServers": ` + servers, `"timeout": 360000`},
		".vscode/mcp.json":           {"// kept\n" + `{"servers": ` + servers, "${env:DUDUCLAW_LANE}"},
		".cursor/mcp.json":           {`{"kept": 1, "mcpServers": ` + servers, "${env:DUDUCLAW_LANE}"},
		".agents/mcp_config.json":    {`{"kept": 1, "mcpServers": ` + servers, "!$"},
		"claude_desktop_config.json": {`{"kept": 1, "mcpServers": ` + servers, "!$"},
		"opencode.json":              {"// kept\n" + `{"mcp": {"s": {"type": "local", "command": ["testserver"]}}}`, `"{env:DUDUCLAW_LANE}"`},
	} {
		r, _ := doctorRig(t, "\n", nil)
		r.Write("app/"+file, c[0])
		r.Run("import", "--agent", "nova", "app/"+file)
		r.Apply()
		written, err := os.ReadFile(filepath.Join(r.Config, "app", file))
		r.Check(err)
		rig.WantText(t, string(written), "kept", "mcp-proxy", c[1], "!FAKE-", `!"testserver"`, "!'testserver'")
		r.Run("plan", "--detailed-exitcode")
		inHome, err := os.ReadFile(filepath.Join(r.Home, "agents/nova/.mcp.json"))
		r.Check(err)
		rig.WantText(t, string(inHome), "mcp-proxy", "!$")
	}
}

func TestRuntimeFieldsAreChecked(t *testing.T) {
	t.Parallel()
	for agent, want := range map[string]string{
		`runtime: "codx"`:                                   "codex",
		`runtime: "openai-compat"`:                          "needs a model",
		`model: {base_url: "https://m.example", name: "m"}`: "chooses its own model",
		`runtime: "openai-compat", model: {base_url: "http://m.example", name: "m"}`: "https",
		`runtime: "cursor", explore_web: true`:                                       "does nothing",
	} {
		r, _ := doctorRig(t, "agents: nova: {"+agent+"}", nil)
		rig.WantText(t, r.Try("", "validate").Stderr, want)
	}
}
