package cli_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"duduclaw.dev/duduclaw/cli/rig"
)

const damageConfig = `
servers: {up: command: "testserver", team: preset: "toolbox"}
agents: nova: {servers: {up: {}, team: {}}, action_rules: careful: {tool: "up.write", verdict: "ask"}}
`

const damageBlock = `agents: nova: action_rules: no: {tool: "up.pid", verdict: "block"}`

func damageKeepNote(r *rig.Rig) {
	r.T.Helper()
	r.Apply()
	r.Run("call", "nova", "team.memory_store", `{"content":"keep me"}`)
}

func damageWantNote(r *rig.Rig) {
	r.T.Helper()
	rig.WantText(r.T, r.Run("call", "nova", "team.memory_search", `{"query":"keep"}`), "keep me")
}

func TestATruncatedDatabaseIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := rig.New(t, damageConfig)
	damageKeepNote(r)
	path := filepath.Join(r.Home, "state.db")
	whole := applyRead(r, path)
	for _, size := range []int{len(whole) - 100, len(whole) - 4096, len(whole) / 3, 0} {
		r.Check(os.Truncate(path, int64(size)))
		reviewExpect(r, 1, `call nova team.memory_search {"query":"keep"}`, "state.db is damaged; restore")
		r.Fails("state.db is damaged; restore", "approvals", "list")
		r.Fails("approvals are unavailable", "call", "nova", "up.write")
		r.Run("call", "nova", "up.echo") // it needs no storage
		if applyRead(r, path) != whole[:size] {
			t.Errorf("the database was written to, with %d bytes left of it", size)
		}
	}
	r.Check(os.WriteFile(path, []byte(whole), 0o600))
	damageWantNote(r)
}

func TestTheJournalOfACrashedHome(t *testing.T) {
	t.Parallel()
	crashed := func(t *testing.T) (r *rig.Rig, database string) {
		t.Parallel()
		r = rig.New(t, damageConfig)
		damageKeepNote(r)
		bridge := startProxy(t, r, "--server", "team").initialize()
		for _, note := range []string{"keep first", "keep last"} {
			bridge.text(bridge.startCall("memory_store", `{"content":"`+note+`"}`))
		}
		bridge.Kill()
		return r, filepath.Join(r.Home, "state.db")
	}
	t.Run("loses only the commits that are cut off", func(t *testing.T) {
		r, database := crashed(t)
		r.Check(os.Truncate(database+"-wal", int64(len(applyRead(r, database+"-wal"))-100)))
		rig.WantText(t, r.Run("call", "nova", "team.memory_search", `{"query":"keep"}`), "keep me", "keep first", "!keep last")
	})
	t.Run("stays beside an emptied database", func(t *testing.T) {
		r, database := crashed(t)
		whole := applyRead(r, database)
		r.Check(os.Truncate(database, 0))
		r.Fails("state.db is damaged", "approvals", "list")
		r.Check(os.WriteFile(database, []byte(whole), 0o600))
		rig.WantText(t, r.Run("call", "nova", "team.memory_search", `{"query":"keep"}`), "keep me", "keep last")
	})
	t.Run("is not replayed into a new database", func(t *testing.T) {
		r, database := crashed(t)
		r.Check(os.Remove(database))
		damageKeepNote(r)
		rig.WantText(t, r.Run("call", "nova", "team.memory_search", `{"query":"keep"}`), "keep me", "!keep first")
	})
}

func TestTruncatedPinsRefuseEveryCall(t *testing.T) {
	t.Parallel()
	r := rig.New(t, damageConfig)
	r.Run("lock")
	r.Apply()
	pins, err := filepath.Glob(filepath.Join(r.Home, "pins", "*"))
	r.Check(err)
	r.Check(os.Truncate(pins[0], 40))
	r.Fails(`is damaged; run "duduclaw apply" to write it again`+"\n", "call", "nova", "up.echo")
	r.Apply()
	r.Run("call", "nova", "up.echo")
}

func TestWithoutItsIdentityAHomeRunsNothingAndKeepsAll(t *testing.T) {
	t.Parallel()
	r := rig.New(t, damageConfig+damageBlock)
	damageKeepNote(r)
	path := filepath.Join(r.Home, "identity.key")
	own := applyRead(r, path)
	stranger, err := age.GenerateX25519Identity()
	r.Check(err)
	for _, harm := range []func() error{
		func() error { return os.Truncate(path, 40) },
		func() error { return os.WriteFile(path, []byte(stranger.String()), 0o600) },
		func() error { return os.Remove(path) },
	} {
		r.Check(harm())
		for _, line := range []string{"call nova up.echo", "call nova up.pid", "call nova team.memory_search", "apply --auto-approve", "serve", "http-server", "state export"} {
			r.Fails("from a backup", strings.Fields(line)...)
		}
	}
	wantExists(t, path, false) // no new one was made
	r.Check(os.WriteFile(path, []byte(own), 0o600))
	r.Run("plan", "--detailed-exitcode")
	damageWantNote(r)
}

func TestAHomeThatForgotItsTagsAppliesNoLooserRules(t *testing.T) {
	t.Parallel()
	r := rig.New(t, damageConfig+`_env: *"dev" | string @tag(env)
		if _env == "prod" {`+damageBlock+`}`)
	r.Run("apply", "--auto-approve", "-t", "env=prod")
	memory := []string{filepath.Join(r.Home, "selection.json"), filepath.Join(r.Home, "applied.json")}
	for _, path := range memory { // either is enough
		r.Check(os.Truncate(path, 10))
		r.Apply()
	}
	r.Check(errors.Join(os.Truncate(memory[0], 10), os.Truncate(memory[1], 10)))
	for _, line := range []string{"apply --auto-approve", "serve", "approvals list"} {
		r.Fails("with the -t and --agent that it had", strings.Fields(line)...)
	}
	r.Fails(`rule "no"`, "call", "nova", "up.pid")

	r.Check(errors.Join(os.Remove(memory[0]), os.Remove(memory[1])))
	r.Run("apply", "--auto-approve", "-t", "env=prod")
	r.Run("call", "nova", "up.echo")
}

func TestARemovedAgentLosesAccessThoughTheHomeForgotIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, damageConfig+"agents: vega: servers: up: {}")
	r.Apply()
	r.Check(os.Truncate(filepath.Join(r.Home, "applied.json"), 10))
	r.SetConfig(damageConfig)
	r.Apply()
	r.Fails("vega", "call", "vega", "up.echo")
}
