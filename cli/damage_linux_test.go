package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

func TestAFullDiskOpensNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t, damageConfig+`agents: nova: action_rules: no: {tool: "up.pid", verdict: "block"}`)
	r.Check(os.Mkdir(r.Home, 0o700))
	if err := syscall.Mount("tmpfs", r.Home, "tmpfs", 0, "size=4m,mode=700"); err != nil {
		t.Skipf("a small disk takes the right to mount one: %v", err)
	}
	t.Cleanup(func() { r.Check(syscall.Unmount(r.Home, syscall.MNT_DETACH)) })
	r.Apply()
	r.Run("call", "nova", "team.memory_store", `{"content":"keep me"}`)

	filler := filepath.Join(r.Home, "filler")
	if os.WriteFile(filler, make([]byte, 4<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	r.SetConfig(damageConfig)
	r.Fails("no space left", "apply", "--auto-approve")
	r.Fails(`rule "no"`, "call", "nova", "up.pid")
	r.Fails("refused", "call", "nova", "up.write")
	r.Fails("", "call", "nova", "team.memory_store", `{"content":"`+strings.Repeat("more ", 9000)+`"}`)
	rig.Eventually(t, "calls stop with the audit log", func() bool {
		return strings.Contains(r.Try("", "call", "nova", "up.echo").Stderr, "audit log cannot be written")
	})

	r.Check(os.Remove(filler))
	r.Apply()
	r.Run("call", "nova", "up.pid")
	if found := r.Run("call", "nova", "team.memory_search", `{"query":"keep"}`); !strings.Contains(found, "keep me") {
		t.Errorf("with room again: %s", found)
	}
	if last := r.Run("audit", "--tool", "pid", "--verdict", "allow"); !strings.Contains(last, "pid") {
		t.Errorf("the audit log lacks the call after a torn line: %s", last)
	}
}
