//go:build unix

package stdio

import (
	"os/exec"
	"sync"
	"syscall"
)

// A family is a server and whatever it starts: a process group.
type family struct {
	mu    sync.Mutex
	group int // 0 once it has been killed
	guard *exec.Cmd
}

// guardScript ends its own process group when its input closes, which happens
// however we die, even by SIGKILL.
const guardScript = `trap '' TERM; read -r _; kill -TERM 0; sleep 1; kill -KILL 0`

func startFamily(cmd *exec.Cmd) (*family, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	guard := exec.Command("/bin/sh", "-c", guardScript)
	guard.Env, guard.Dir = []string{"PATH=" + defaultPath}, "/"
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: cmd.Process.Pid}
	if _, err := guard.StdinPipe(); err != nil || guard.Start() != nil {
		guard = nil // an image with no shell: the server still sees its input close
	}
	return &family{group: cmd.Process.Pid, guard: guard}, nil
}

func (f *family) terminate() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.group != 0 {
		_ = syscall.Kill(-f.group, syscall.SIGTERM) // it may be empty by now
	}
}

func (f *family) kill() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.group == 0 {
		return
	}
	_ = syscall.Kill(-f.group, syscall.SIGKILL) // it may be empty by now
	if f.group = 0; f.guard != nil {
		_ = f.guard.Wait() // it was killed
	}
}
