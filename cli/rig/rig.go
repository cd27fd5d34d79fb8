// Package rig runs the duduclaw on PATH as its users do, for tests and
// benchmarks: in a scratch config and home, with almost no environment.
package rig

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

// Fails runs a command that must exit with status 1 and say message on stderr.
func (r *Rig) Fails(message string, args ...string) {
	r.T.Helper()
	if result := r.Try("", args...); result.Status != 1 || !strings.Contains(result.Stderr, message) {
		r.T.Fatalf("duduclaw %q gave %+v, want a failure with %q", args, result, message)
	}
}

// JSON runs a command that must succeed with --json, and decodes its stdout.
func (r *Rig) JSON(into any, args ...string) {
	r.T.Helper()
	r.Check(json.Unmarshal([]byte(r.Run(append(args, "--json")...)), into, json.MatchCaseInsensitiveNames(true)))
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

// WantText fails the test unless got has each part, and none of those that start with "!".
func WantText(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text, unwanted := strings.CutPrefix(part, "!"); strings.Contains(got, text) == unwanted {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}
