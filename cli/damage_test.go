package cli_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

const damageConfig = `
servers: {up: command: "testserver", team: preset: "toolbox"}
agents: nova: {servers: {up: {}, team: {}}, action_rules: careful: {tool: "up.write", verdict: "ask"}}
`

func TestATruncatedDatabaseIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := rig.New(t, damageConfig)
	r.Apply()
	r.Run("call", "nova", "team.memory_store", `{"content":"keep me"}`)
	path := filepath.Join(r.Home, "state.db")
	whole, err := os.ReadFile(path)
	r.Check(err)
	r.Check(os.Truncate(path, int64(len(whole)/3)))

	reviewExpect(r, 1, `call nova team.memory_search {"query":"keep"}`, "state.db is damaged; restore")
	r.Fails("state.db is damaged; restore", "approvals", "list")
	r.Fails("approvals are unavailable", "call", "nova", "up.write")
	r.Run("call", "nova", "up.echo") // it needs no storage
	if left, _ := os.ReadFile(path); !bytes.Equal(left, whole[:len(whole)/3]) {
		t.Error("the damaged database was written to")
	}

	r.Check(os.WriteFile(path, whole, 0o600))
	if found := r.Run("call", "nova", "team.memory_search", `{"query":"keep"}`); !strings.Contains(found, "keep me") {
		t.Errorf("after restoring it: %s", found)
	}
}
