package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// damageRigOnATinyDisk has a note in the store, and blocks up.pid.
func damageRigOnATinyDisk(t *testing.T) *rig.Rig {
	r := rig.New(t, damageConfig+damageBlock)
	r.Check(os.Mkdir(r.Home, 0o700))
	if err := syscall.Mount("tmpfs", r.Home, "tmpfs", 0, "size=4m,mode=700"); err != nil {
		t.Skipf("a small disk takes the right to mount one: %v", err)
	}
	t.Cleanup(func() { r.Check(syscall.Unmount(r.Home, syscall.MNT_DETACH)) })
	damageKeepNote(r)
	return r
}

func damageFillDisk(r *rig.Rig) (filler string) {
	filler = filepath.Join(r.Home, "filler")
	if os.WriteFile(filler, make([]byte, 4<<20), 0o600) == nil {
		r.T.Fatal("the disk is not full")
	}
	return filler
}

func TestStatusShowsWhatServeCannotApplyToAFullDisk(t *testing.T) {
	t.Parallel()
	r := damageRigOnATinyDisk(t)
	serve := gatewayServe(r, "serve", "--bind", "127.0.0.1:0")
	filler := damageFillDisk(r)
	r.SetConfig(damageConfig + `agents: nova: action_rules: newer: {tool: "up.echo", verdict: "block"}`)
	awaitOutput(r, serve.Process, "cannot record how the config stands")
	rig.WantText(t, r.Try("", "status").Stdout, "whether the disk is full", "newer")

	r.Check(os.Remove(filler))
	rig.Eventually(t, "the rule is in force", func() bool { return strings.Contains(r.Try("", "call", "nova", "up.echo").Stderr, `rule "newer"`) })
	damageWantNote(r)
}

func TestAFullDiskOpensNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := damageRigOnATinyDisk(t)
	filler := damageFillDisk(r)
	r.SetConfig(damageConfig)
	r.Fails("free some space", "apply", "--auto-approve")
	r.Fails(`rule "no"`, "call", "nova", "up.pid")
	r.Fails("approvals are unavailable", "call", "nova", "up.write")
	rig.WantText(t, r.Try("", "call", "nova", "team.memory_store", `{"content":"more"}`).Stdout, "free some space")
	r.Fails("free some space", "approvals", "list")
	rig.Eventually(t, "calls stop with the audit log", func() bool {
		return strings.Contains(r.Try("", "call", "nova", "up.echo").Stderr, "audit log cannot be written")
	})
	r.Fails("free some space", "call", "nova", "up.echo")

	r.Check(os.Remove(filler))
	r.Apply()
	r.Run("call", "nova", "up.pid")
	damageWantNote(r)
	if last := r.Run("audit", "--tool", "pid", "--verdict", "allow"); !strings.Contains(last, "pid") {
		t.Errorf("the audit log lacks the call after a torn line: %s", last)
	}
}

func TestAReadOnlyDiskOpensNothingAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := damageRigOnATinyDisk(t)
	r.Check(syscall.Mount("", r.Home, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	r.Apply() // with nothing to write
	r.SetConfig(damageConfig)
	for _, line := range []string{"apply --auto-approve", "call nova up.echo", "approvals list", "serve"} {
		r.Fails("mount that disk for writing", strings.Fields(line)...)
	}
	r.Fails(`rule "no"`, "call", "nova", "up.pid")
	r.Fails("approvals are unavailable", "call", "nova", "up.write")

	r.Check(syscall.Mount("", r.Home, "", syscall.MS_REMOUNT, ""))
	r.Apply()
	r.Run("call", "nova", "up.pid")
	damageWantNote(r)
}

func TestACommandWhoseReportIsLostFails(t *testing.T) {
	t.Parallel()
	r := rig.New(t, damageConfig)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	r.Check(err)
	defer full.Close()
	var stderr strings.Builder
	cmd := r.Command("explain", "nova", "up.echo")
	cmd.Stdout, cmd.Stderr = full, &stderr
	if err := cmd.Run(); err == nil || !strings.Contains(stderr.String(), "free some space") {
		t.Errorf("got %v: %s", err, &stderr)
	}
}
