package cli_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

func TestApplyDoesNotWaitOnANamedPipe(t *testing.T) {
	t.Parallel()
	r := rig.New(t, `servers: up: command: "testserver", agents: nova: {workspace: ".", servers: up: {}}`)
	r.Check(syscall.Mkfifo(filepath.Join(r.Config, ".mcp.json"), 0o600))
	r.Fails("is not a regular file", "apply", "--auto-approve")
}

// A file that is mounted on its own, as into a container, cannot be replaced by a rename.
func TestApplyWritesABindMountedFile(t *testing.T) {
	t.Parallel()
	r := rig.New(t, `servers: up: command: "testserver", agents: nova: {workspace: "work", servers: up: {}}`)
	r.Write("host.json", `{"kept": 1}`)
	r.Write("work/.mcp.json", "")
	source, target := filepath.Join(r.Config, "host.json"), filepath.Join(r.Config, "work", ".mcp.json")
	if err := syscall.Mount(source, target, "", syscall.MS_BIND, ""); err != nil {
		t.Skipf("this takes the right to mount: %v", err)
	}
	t.Cleanup(func() { r.Check(syscall.Unmount(target, syscall.MNT_DETACH)) })
	r.Apply()
	rig.WantText(t, applyRead(r, source), `"kept": 1`, "mcp-proxy")
	r.Run("plan", "--detailed-exitcode")
}
