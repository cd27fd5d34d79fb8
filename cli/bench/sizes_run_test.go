//go:build bench && linux

package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
)

const (
	sizeKey         = "5d1f0c7e9b3a4862b7c1e5a9d3f48620"
	sizeAdminKey    = "9a3e6b1d7c5f4820a6d2f8b4c0e17395"
	sizeInitialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	sizeInitialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	sizeList        = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	sizeGateway     = `
secrets: {key: env: "KEY", admin_key: env: "ADMIN_KEY"}
keys: {bench: {secret: "key", agent: "nova"}, admin: {secret: "admin_key", role: "admin", rate: requests: 0}}
`
)

func sizeKeys() []string { return []string{"KEY=" + sizeKey, "ADMIN_KEY=" + sizeAdminKey} }

func sizeCall(tool string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{"text":"x"}}}`, tool)
}

// A sizeRun collects the costs at one size.
type sizeRun struct {
	*rig.Rig
	t       *testing.T
	rows    []sizeRow
	server  *rig.Process
	address string
}

type sizeRow struct {
	what string
	cost figures
}

func (s *sizeRun) apply(config string) {
	s.Rig = rig.New(s.t, sizeGateway+config)
	s.Env = append(s.Env, sizeKeys()...)
	s.Apply()
}

func (s *sizeRun) login(provider *oauthtest.Provider) *os.ProcessState {
	cmd, printed := s.Command("login", "--no-browser", "nova", "up"), new(rig.Buffer)
	cmd.Stdout = printed
	login := rig.Start(s.t, cmd)
	rig.Eventually(s.t, "login prints an address", func() bool { return strings.HasSuffix(printed.String(), "\n") })
	page, err := http.Get(provider.Approve(strings.TrimSpace(printed.String())))
	s.Check(err)
	page.Body.Close()
	if <-login.Exited; !login.ProcessState.Success() {
		s.t.Fatalf("login: %s", login.Output)
	}
	return login.ProcessState
}

func (s *sizeRun) timeLogin(provider *oauthtest.Provider) {
	start := time.Now()
	ended := s.login(provider)
	s.rows = append(s.rows, sizeRow{"login nova up", figures{"ms": time.Since(start).Seconds() * 1000, "cpu": (ended.UserTime() + ended.SystemTime()).Seconds() * 1000}})
}

func (s *sizeRun) commands(lines ...string) {
	for _, line := range lines {
		s.command(line, s.Command(strings.Fields(line)...))
	}
}

func (s *sizeRun) command(what string, cmd *exec.Cmd) {
	// Linux starts a child's peak memory at its parent's, so that is brought down first.
	debug.FreeOSMemory()
	s.Check(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	cmd.Stdout = io.Discard // through a pipe
	cost := planTime(s.t, cmd)
	if cost["MiB"] <= s.procNumber("/proc/self/status", "VmHWM:", 0)/1024 {
		delete(cost, "MiB") // it is ours
	}
	s.rows = append(s.rows, sizeRow{what, cost})
}

// relay times the start of a stdio front and one request. The result must have at least that many bytes.
func (s *sizeRun) relay(what, front, server, request string, size int) {
	cmd := s.Command(front, "--agent", "nova", "--server", server)
	stdin, err := cmd.StdinPipe()
	s.Check(err)
	stdout, err := cmd.StdoutPipe()
	s.Check(err)
	replies := bufio.NewReaderSize(stdout, 1<<20)
	ask := func(lines string) []byte {
		fmt.Fprintln(stdin, lines)
		reply, err := replies.ReadBytes('\n')
		s.Check(err)
		return reply
	}
	s.served(what, func() {
		s.server = rig.Start(s.t, cmd)
		ask(sizeInitialize)
		s.expect(what, ask(sizeInitialized+"\n"+request), size)
	})
	s.stop()
}

// serve starts a command that listens, and waits until it does.
func (s *sizeRun) serve(command string) {
	s.address = cmp.Or(s.address, rig.FreeAddress(s.t))
	s.server = s.Start(command, "--bind", s.address)
	s.await("the gateway is listening", 1)
}

// settle waits out the second look that serve takes at the home after it has started.
func (s *sizeRun) settle() {
	const window, idleMS = 3 * time.Second, 100
	rig.Eventually(s.t, "serve is idle", func() bool {
		before := s.serverCPU()
		time.Sleep(window)
		return s.serverCPU()-before < idleMS
	})
}

func (s *sizeRun) stop() {
	s.server.Stop()
	s.server = nil
}

func (s *sizeRun) logged(text string) int { return strings.Count(s.server.Output.String(), text) }

func (s *sizeRun) await(text string, times int) {
	rig.Eventually(s.t, "the log says "+text, func() bool { return s.logged(text) >= times })
}

func (s *sizeRun) expect(what string, reply []byte, size int) {
	if len(reply) < size || !bytes.Contains(reply, []byte(`"result"`)) {
		s.t.Fatalf("%s: %.500s", what, reply)
	}
}

// served times work that the running process does, or that starts one.
func (s *sizeRun) served(what string, work func()) {
	var before float64
	if s.server != nil {
		s.Check(os.WriteFile(s.proc("clear_refs"), []byte("5"), 0)) // resets the peak
		before = s.serverCPU()
	}
	start := time.Now()
	work()
	elapsed := time.Since(start)
	s.rows = append(s.rows, sizeRow{what, figures{"ms": elapsed.Seconds() * 1000, "cpu": s.serverCPU() - before, "MiB": s.procNumber(s.proc("status"), "VmHWM:", 0) / 1024}})
}

func (s *sizeRun) proc(file string) string {
	return fmt.Sprintf("/proc/%d/%s", s.server.Process.Pid, file)
}

func (s *sizeRun) procNumber(path, after string, skip int) float64 {
	data, err := os.ReadFile(path)
	s.Check(err)
	_, rest, _ := strings.Cut(string(data), after)
	number, err := strconv.ParseFloat(strings.Fields(rest)[skip], 64)
	s.Check(err)
	return number
}

func (s *sizeRun) serverCPU() (ms float64) {
	const userTime, msPerTick = 11, 10
	for i := range 4 { // user and system time, then the same of its children
		ms += msPerTick * s.procNumber(s.proc("stat"), ")", userTime+i)
	}
	return ms
}
