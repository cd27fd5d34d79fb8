package rig

import (
	"bytes"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A Process is a command that runs beside a test, and ends with it.
type Process struct {
	*exec.Cmd
	Output *Buffer // stderr, and stdout unless that was given elsewhere
	Exited <-chan struct{}
}

// Start starts duduclaw in the background.
func (r *Rig) Start(args ...string) *Process {
	r.T.Helper()
	return Start(r.T, r.Command(args...))
}

// Start starts any command in the background. A failed test logs its output.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	exited := make(chan struct{})
	p := &Process{cmd, new(Buffer), exited}
	if cmd.Stderr, cmd.WaitDelay = p.Output, time.Second; cmd.Stdout == nil {
		cmd.Stdout = p.Output
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome
		close(exited)
	}()
	t.Cleanup(func() {
		p.Stop()
		if output := p.Output.String(); strings.Contains(output, "DATA RACE") || strings.Contains(output, "\npanic: ") {
			t.Fail()
		}
		if t.Failed() {
			t.Logf("output of %q:\n%s", cmd.Args, p.Output)
		}
	})
	return p
}

// Stop asks the process to end, kills it if it will not, and returns its exit status.
func (p *Process) Stop() int {
	_ = p.Process.Signal(syscall.SIGTERM) // it may have exited
	select {
	case <-p.Exited:
	case <-time.After(Patience):
		p.Kill()
	}
	return p.ProcessState.ExitCode()
}

// Kill ends the process with SIGKILL.
func (p *Process) Kill() {
	_ = p.Process.Kill() // it may have exited
	<-p.Exited
}

// A Buffer collects output while it is being read.
type Buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Apart prepares a command that runs, on Linux, in a network namespace with only loopback.
func Apart(program string, args ...string) *exec.Cmd {
	const script = `PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"`
	return exec.Command("unshare", append([]string{"-rn", "sh", "-c", script, "sh", program}, args...)...)
}
