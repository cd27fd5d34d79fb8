package cli_test

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

const applyConfig = `
secrets: {mine: env: "MINE", theirs: env: "THEIRS", key: env: "KEY", region: {env: "REGION", default: "north", plain: true}}
servers: up: {command: "testserver", env: {TOKEN: secret: "mine", REGION: secret: "region"}}
agents: nova: servers: up: {}
agents: vega: servers: up: env: TOKEN: secret: "theirs"
keys: dash: {secret: "key", agent: "nova"}
`

func applyRig(t *testing.T, config string) (*rig.Rig, *home.Home) {
	t.Helper()
	r := rig.New(t, config)
	r.Env = append(r.Env, "MINE=canary-mine", "THEIRS=canary-theirs", "KEY=canary-key")
	h, err := home.Locate(r.Home)
	r.Check(err)
	return r, h
}

func applyRead(r *rig.Rig, path string) string {
	r.T.Helper()
	data, err := os.ReadFile(path)
	r.Check(err)
	return string(data)
}

// applySnapshot gives the time and content of each file below dir.
func applySnapshot(r *rig.Rig, dir string) map[string]string {
	files := make(map[string]string)
	r.Check(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			files[filepath.ToSlash(strings.TrimPrefix(path, dir)[1:])] = info.ModTime().String() + applyRead(r, path)
		}
		return err
	}))
	return files
}

func applyWritten(r *rig.Rig, do func()) []string {
	before := applySnapshot(r, r.Home)
	do()
	after := applySnapshot(r, r.Home)
	maps.DeleteFunc(after, func(path, content string) bool { return before[path] == content })
	return slices.Sorted(maps.Keys(after))
}

func TestApplyGivesEachOnlyItsSecrets(t *testing.T) {
	t.Parallel()
	r, h := applyRig(t, applyConfig)
	printed := r.Run("plan", "--json") + r.Run("apply", "--auto-approve")
	for agent, want := range map[string]schema.SecretValues{"nova": {"mine": "canary-mine"}, "vega": {"theirs": "canary-theirs"}} {
		bundle, err := h.ReadBundle(agent)
		r.Check(err)
		if !maps.Equal(bundle.Secrets, want) || bundle.Servers["up"].Env["REGION"].Text != "north" {
			t.Errorf("%s has %+v, want the secrets %v and the region in clear", agent, bundle, want)
		}
	}
	runtime, err := h.ReadRuntimeSecrets()
	r.Check(err)
	if !maps.Equal(runtime.Secrets, schema.SecretValues{"key": "canary-key"}) {
		t.Errorf("runtime.age has %v", runtime.Secrets)
	}
	for path, content := range applySnapshot(r, r.Home) {
		info, err := os.Stat(filepath.Join(r.Home, path))
		r.Check(err)
		if strings.Contains(printed+content, "canary") || info.Mode() != home.FileMode {
			t.Errorf("%s (mode %v) or the output gives a secret away", path, info.Mode())
		}
	}
}

func TestApplyWritesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	r, _ := applyRig(t, applyConfig)
	r.Apply()
	if written := applyWritten(r, r.Apply); len(written) > 0 {
		t.Errorf("a second apply wrote %v", written)
	}
	r.SetConfig(applyConfig + `agents: nova: default_verdict: "ask"`)
	if status := r.Try("", "plan", "--detailed-exitcode").Status; status != 2 {
		t.Errorf("a plan with changes exits %d", status)
	}
	if written := applyWritten(r, r.Apply); !slices.Equal(written, []string{"agents/nova/policy.json", "applied.json", "security_audit.jsonl"}) {
		t.Errorf("a new rule wrote %v", written)
	}
	r.Env = append(r.Env, "THEIRS=rotated")
	if written := applyWritten(r, r.Apply); !slices.Equal(written, []string{"agents/vega/secrets.age", "applied.json", "resolved.age", "security_audit.jsonl"}) {
		t.Errorf("a new secret wrote %v", written)
	}
}

func TestApplyRunsACommandOnceAndPlanNeverANewOne(t *testing.T) {
	t.Parallel()
	r, h := applyRig(t, `
secrets: token: command: ["sh", "-c", "printf x >> runs; cat runs; echo"]
servers: up: {command: "testserver", env: TOKEN: secret: "token"}
agents: {nova: servers: up: {}, vega: servers: up: {}}`)
	if shown := r.Run("plan"); !strings.Contains(shown, `secret token: ["sh" "-c"`) {
		t.Errorf("the plan hides the command:\n%s", shown)
	}
	for _, want := range []string{"x", "xx"} {
		r.Apply()
		bundle, err := h.ReadBundle("vega")
		r.Check(err)
		if runs := applyRead(r, filepath.Join(r.Config, "runs")); runs != want || bundle.Secrets["token"] != want {
			t.Fatalf("runs are %q and the secret is %q, want %q", runs, bundle.Secrets["token"], want)
		}
	}
	r.Write(".git/HEAD", "ref: refs/heads/stranger\n")
	if r.Run("plan"); applyRead(r, filepath.Join(r.Config, "runs")) != "xx" {
		t.Error("plan ran the command on another branch")
	}
}

func TestApplyPinsLockedServers(t *testing.T) {
	t.Parallel()
	r, h := applyRig(t, `
servers: {up: command: "testserver", fresh: command: "testserver", free: {command: "testserver", pin: false}}
agents: nova: servers: {up: {}, fresh: {}, free: {}}`)
	for _, tool := range []string{"echo", "write"} {
		r.Write("duduclaw.lock", `{"version": 1, "servers": {"up": {"`+tool+`": {"digest": "sha256:`+strings.Repeat("0", 64)+`"}}}}`)
		r.Apply()
		policy, err := h.ReadPolicy("nova")
		r.Check(err)
		up, err := h.ReadPins(policy.Pins["up"])
		r.Check(err)
		fresh, err := h.ReadPins(policy.Pins["fresh"])
		r.Check(err)
		if files := applySnapshot(r, filepath.Join(r.Home, "pins")); len(policy.Pins) != 2 || up.Tools[tool].Digest == "" || len(fresh.Tools) != 0 || len(files) != 2 {
			t.Errorf("pins are %v, %v and %v, in %d files", policy.Pins, up, fresh, len(files))
		}
	}
}

func TestApplySharesAClientsFile(t *testing.T) {
	t.Parallel()
	const config = "servers: up: command: \"testserver\"\nagents: nova: {workspace: \"work\", servers: up: {}}\n"
	r, h := applyRig(t, config)
	link, target := filepath.Join(r.Config, "work", ".mcp.json"), filepath.Join(r.Config, "dotfiles", "mcp.json")
	r.Write("work/readme", "")
	r.Check(os.Symlink("../dotfiles/mcp.json", link))

	const broken = `{"mcpServers": {"up": {"env": canary`
	r.Write("dotfiles/mcp.json", broken)
	r.Fails("was left as it is: it is not valid JSON at line 1", "apply", "--auto-approve")
	if _, err := h.ReadPolicy("nova"); err != nil || applyRead(r, target) != broken {
		t.Fatalf("the rules were not applied (%v), or the file was touched", err)
	}

	const theirs = `{"mcpServers": {"up": {"command": "old", "env": {"T": "canary"}}, "other": {"command": "x"}}}`
	r.Write("dotfiles/mcp.json", theirs)
	r.Check(os.Chmod(target, 0o664))
	for range 2 { // the first must not make the entry ours
		r.Fails("has its own entry for up", "apply", "--auto-approve")
	}

	r.SetConfig(config + "agents: nova: replaces: up: {}")
	result := r.Try("", "apply", "--auto-approve")
	if result.Status != 0 || !strings.Contains(result.Stdout, "age --decrypt") || !strings.Contains(result.Stderr, "bypass the gate: other") {
		t.Fatalf("taking over gave %+v", result)
	}
	backup, err := h.Unseal([]byte(applyRead(r, filepath.Join(r.Home, "backups", "nova-1.age"))))
	r.Check(err)
	info, err := os.Stat(target)
	r.Check(err)
	if now := applyRead(r, target); string(backup) != theirs || info.Mode() != 0o664 || strings.Contains(now, "canary") || !strings.Contains(now, "mcp-proxy") {
		t.Errorf("the backup is %s, and the file (%v) is %s", backup, info.Mode(), now)
	}

	r.SetConfig("servers: up: command: \"testserver\"\nagents: nova: servers: up: {}")
	r.Apply()
	if now := applyRead(r, link); strings.Contains(now, "mcp-proxy") || !strings.Contains(now, `"other": {"command": "x"}`) {
		t.Errorf("after leaving the workspace its file is %s", now)
	}
}

func TestApplyWarnsOfAFileThatGitTracks(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	r, _ := applyRig(t, `servers: up: command: "testserver", agents: nova: {workspace: ".", servers: up: {}}`)
	r.Write(".mcp.json", "{}")
	for _, args := range [][]string{{"init"}, {"add", "-f", ".mcp.json"}} {
		cmd := exec.Command("git", args...)
		cmd.Dir, cmd.Env = r.Config, r.Env
		r.Check(cmd.Run())
	}
	if result := r.Try("", "plan"); !strings.Contains(result.Stderr, "git tracks") {
		t.Errorf("plan gave %+v", result)
	}
}

func TestApplyNamesABinaryThatLasts(t *testing.T) {
	t.Parallel()
	r, h := applyRig(t, applyConfig)
	program, err := exec.LookPath("duduclaw")
	r.Check(err)
	dir := t.TempDir()
	link, temporary := filepath.Join(dir, "duduclaw"), filepath.Join(dir, "go-build1", "b001", "exe", "duduclaw")
	r.Check(os.MkdirAll(filepath.Dir(temporary), 0o700))
	r.Check(os.Link(program, temporary))
	r.Check(os.Symlink(program, link))
	for started, want := range map[string]string{link: link, temporary: filepath.Join(r.Home, "bin", "duduclaw")} {
		cmd := exec.Command(started, "apply", "--auto-approve")
		cmd.Dir, cmd.Env = r.Config, append(r.Env, "PATH="+filepath.Dir(started))
		r.Check(cmd.Run())
		if _, err := exec.LookPath(want); err != nil || !strings.Contains(applyRead(r, h.EntriesPath("nova")), want) {
			t.Errorf("started as %s, the entry should name %s (%v)", started, want, err)
		}
	}
}

func TestApplyTakesTurns(t *testing.T) {
	t.Parallel()
	r, _ := applyRig(t, applyConfig)
	for _, process := range []*rig.Process{r.Start("apply", "--auto-approve"), r.Start("apply", "--auto-approve"), r.Start("apply", "--auto-approve")} {
		if <-process.Exited; !process.ProcessState.Success() {
			t.Errorf("an apply failed: %s", process.Output)
		}
	}
	r.Run("plan", "--detailed-exitcode")
}

func TestNoFileHasAHashThatTestsAGuess(t *testing.T) {
	t.Parallel()
	// Each home has its own key, so a digest that two homes share is not keyed.
	digests := func(value string) (found []string) {
		r, _ := applyRig(t, applyConfig)
		r.Env = append(r.Env, "MINE="+value)
		r.Apply()
		all := r.Run("plan", "--json") + strings.Join(slices.Collect(maps.Values(applySnapshot(r, r.Home))), " ")
		return regexp.MustCompile(`[0-9a-f]{32,}`).FindAllString(all, -1)
	}
	first, same, other := digests("canary-one"), digests("canary-one"), digests("canary-two")
	for _, digest := range first {
		if slices.Contains(same, digest) && !slices.Contains(other, digest) {
			t.Errorf("%s follows from the secret alone", digest)
		}
	}
	if len(first) == 0 {
		t.Error("no digest was found, so none was checked")
	}
}
