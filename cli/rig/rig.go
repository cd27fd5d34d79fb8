// Package rig runs the duduclaw on PATH as its users do, for tests and
// benchmarks: in a scratch config and home, with almost no environment.
package rig

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

// Patience is how long a test waits for what should happen soon. It is far
// above any real delay, so that a busy machine fails no test.
const Patience = 60 * time.Second

// A Rig is a config directory and a home.
type Rig struct {
	T      testing.TB
	Config string
	Home   string
	Env    []string // the whole environment of each command
}

// New makes a rig whose duduclaw.cue, unless config is empty, is config under a package clause and a name.
func New(t testing.TB, config string) *Rig {
	t.Helper()
	dir := t.TempDir()
	r := &Rig{T: t, Config: filepath.Join(dir, "config"), Home: filepath.Join(dir, "home")}
	r.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "DUDUCLAW_HOME=" + r.Home, "GORACE=atexit_sleep_ms=0"}
	r.Check(os.Mkdir(r.Config, 0o700))
	if config != "" {
		r.SetConfig(config)
	}
	return r
}

// Check ends the test if err is not nil.
func (r *Rig) Check(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}

// SetConfig replaces duduclaw.cue.
func (r *Rig) SetConfig(config string) {
	r.T.Helper()
	r.Write("duduclaw.cue", "package acme\n\nname: \"acme\"\n"+config+"\n")
}

// Write replaces a file in the config directory.
func (r *Rig) Write(name, content string) {
	r.T.Helper()
	path := filepath.Join(r.Config, name)
	r.Check(os.MkdirAll(filepath.Dir(path), 0o700))
	r.Check(os.WriteFile(path, []byte(content), 0o600))
}

// Apply applies the config, and ends the test if that fails.
func (r *Rig) Apply() {
	r.T.Helper()
	r.Run("apply", "--auto-approve")
}

// Command prepares duduclaw with those arguments, to run in the config directory.
func (r *Rig) Command(args ...string) *exec.Cmd {
	cmd := exec.Command("duduclaw", args...)
	cmd.Dir, cmd.Env = r.Config, r.Env
	return cmd
}

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Try runs a command with that standard input, however it ends.
func (r *Rig) Try(stdin string, args ...string) Result {
	r.T.Helper()
	var stdout, stderr strings.Builder
	cmd := r.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		r.T.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs a command that must succeed, and returns its stdout.
func (r *Rig) Run(args ...string) string {
	r.T.Helper()
	result := r.Try("", args...)
	if result.Status != 0 {
		r.T.Fatalf("duduclaw %q: exit status %d\n%s%s", args, result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// JSON runs a command that must succeed with --json, and decodes its stdout.
func (r *Rig) JSON(into any, args ...string) {
	r.T.Helper()
	r.Check(json.Unmarshal([]byte(r.Run(append(args, "--json")...)), into, json.MatchCaseInsensitiveNames(true)))
}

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

// Eventually waits until done is true, and ends the test if it never is.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// FreeAddress is a loopback address and port on which nothing listens just now.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
