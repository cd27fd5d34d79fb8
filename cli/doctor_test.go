package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// doctorRig has nothing on PATH but duduclaw, testserver and the scripts given, so that no real client can start.
func doctorRig(t *testing.T, config string, scripts map[string]string) (r *rig.Rig, bin string) {
	r, bin = rig.New(t, config), t.TempDir()
	for _, name := range []string{"duduclaw", "testserver"} {
		path, err := exec.LookPath(name)
		r.Check(err)
		r.Check(os.Symlink(path, filepath.Join(bin, name)))
	}
	for name, script := range scripts {
		r.Check(os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script), 0o700))
	}
	r.Env = append(r.Env, "PATH="+bin)
	return r, bin
}

func TestDoctorFindsEachFault(t *testing.T) {
	t.Parallel()
	const healthy = `
servers: test: command: "testserver"
agents: nova: {runtime: "codex", workspace: "work", servers: test: {}}`
	r, bin := doctorRig(t, healthy, map[string]string{"codex": ""})
	rig.WantText(t, r.Try("", "doctor").Stdout, "no config is in force")
	r.Apply()
	rig.WantText(t, r.Run("doctor"), "nova/test: lists its tools", "warning  trust", `fix: put trust_level = "trusted"`)
	r.Write("../.codex/config.toml", fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'", filepath.Join(r.Config, "work")))
	rig.WantText(t, r.Run("doctor", "--json"), `"level": "ok"`, `!"warning"`, `!"fix"`)

	policy := filepath.Join(r.Home, "agents/nova/policy.json")
	r.Check(os.Remove(policy))
	rig.WantText(t, r.Try("", "doctor").Stdout, "error    drift      "+policy+": ")

	r.SetConfig(healthy + fmt.Sprintf(`
secrets: key: env: "UNSET_KEY"
servers: {
	gone: command: "no-such-launcher"
	down: url: "http://%s/mcp"
	tracker: {url: "http://%[1]s/mcp", auth: oauth: {}}
	keyed: {command: "testserver", env: KEY: secret: "key"}
}
agents: ada: {workspace: "ada", servers: {gone: {}, down: {}, tracker: {}, keyed: {}}}
agents: gem: {runtime: "gemini", workspace: "gem", servers: test: {}}`, rig.FreeAddress(t)))
	r.Write("ada/.mcp.json", `{"mcpServers": {"rogue": {}}}`)
	r.Try("", "apply", "--auto-approve")
	r.Check(os.Chmod(filepath.Join(r.Home, "identity.key"), 0o644))
	r.Check(os.Remove(filepath.Join(r.Config, "work/.codex/config.toml")))
	r.Check(os.Remove(filepath.Join(bin, "duduclaw")))
	result := r.Try("", "doctor")
	if result.Status != 1 {
		t.Errorf("doctor gave status %d", result.Status)
	}
	rig.WantText(t, result.Stdout, "secret key has no value", "identity.key has mode 0644", "fix: chmod", "which cannot be run", "config.toml: ",
		`ada/gone: "no-such-launcher" is not on PATH`, "error    server     ada/down", "fix: duduclaw login ada tracker",
		"bypass the gate: rogue", `"claude" is not on PATH`, "trust the folder", "TRUST_FOLDER")

	r.Check(os.Remove(filepath.Join(r.Home, "identity.key")))
	rig.WantText(t, r.Try("", "doctor").Stdout, "error    keys", "fix: restore")
}

func TestDoctorAsksOnceForGrantsThatAreAlike(t *testing.T) {
	t.Parallel()
	r, _ := doctorRig(t, `
secrets: {good: env: "GOOD", bad: env: "BAD"}
servers: test: command: "guarded"
agents: [string]: servers: test: env: KEY: secret: *"good" | "bad"
agents: {ada: {}, bob: {}, cy: {}, dee: servers: test: env: KEY: secret: "bad"}`,
		map[string]string{"guarded": `echo "$DUDUCLAW_AGENT_ID" >> "$HOME/started"; [ "$KEY" = right-key ] && exec testserver`})
	r.Env = append(r.Env, "GOOD=right-key", "BAD=wrong-key")
	r.Apply()
	rig.WantText(t, r.Try("", "doctor").Stdout, "ok       server     ada/test, and 2 grants like it: lists its tools", "error    server     dee/test: ")
	started, err := os.ReadFile(filepath.Join(r.Config, "../started"))
	r.Check(err)
	rig.WantText(t, string(started), "ada", "dee", "!bob", "!cy")
}

func TestDoctorFindsToolsThatTheLockHidesAtOnce(t *testing.T) {
	t.Parallel()
	r, _ := doctorRig(t, `servers: test: command: "testserver", agents: nova: servers: test: {}`, nil)
	r.Run("lock")
	locked, err := os.ReadFile(filepath.Join(r.Config, "duduclaw.lock"))
	r.Check(err)
	r.Write("duduclaw.lock", strings.Replace(string(locked), `"echo"`, `"earlier"`, 1))
	r.Apply()
	rig.WantText(t, r.Try("", "doctor").Stdout, "error    drift      lock nova/test: 1 tool hidden", `fix: run "duduclaw lock"`)
}

func TestDoctorLooksWhereClientsKeepEntries(t *testing.T) {
	t.Parallel()
	r, _ := doctorRig(t, `
servers: test: command: "testserver"
agents: [string]: servers: test: {}
agents: {ada: workspace: "ada", cody: runtime: "codex", otto: {runtime: "opencode", workspace: "otto"}}`, nil)
	r.Write("../.claude.json", fmt.Sprintf(`{"projects": {%q: {"mcpServers": {"local": {}}}, "/other": {"mcpServers": {"unrelated": {}}}}}`, filepath.Join(r.Config, "ada")))
	r.Write("moved/config.toml", "[mcp_servers.moved]")
	r.Write("otto/opencode.jsonc", `{"mcp": {"commented": {}}} // here`)
	r.Env = append(r.Env, "CODEX_HOME="+filepath.Join(r.Config, "moved"))
	r.Apply()
	rig.WantText(t, r.Run("doctor"), "gate: local\n", "--scope "+filepath.Join(r.Config, "ada"), "gate: moved\n", "gate: commented\n", "!unrelated")
}

func TestCompletionInBash(t *testing.T) {
	t.Parallel()
	r := rig.New(t, `servers: test: command: "testserver", agents: nova: servers: test: {}`)
	r.Apply()
	for line, want := range map[string]string{
		"doc": "doctor", "approvals d": "deny", "run ''": "nova", "run nova --la": "--lane", "-C . run --lane e": "explore",
		"login nova ''": "test", "completion z": "zsh", "mcp": "", "apply ''": "",
	} {
		cmd := exec.Command("bash", "-c", r.Run("completion", "bash")+"COMP_WORDS=(duduclaw "+line+`); COMP_CWORD=$((${#COMP_WORDS[@]}-1)); _duduclaw; echo "${COMPREPLY[*]}"`)
		cmd.Env = r.Env
		if got, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(got)) != want {
			t.Errorf("%s gave %q (%v), want %q", line, got, err, want)
		}
	}
	rig.WantText(t, r.Try("", "completion", "csh").Stderr, "bash, zsh and fish")
}
