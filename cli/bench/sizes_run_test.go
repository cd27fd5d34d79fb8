//go:build bench && linux

package bench

import (
	"bufio"
	"bytes"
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
	sizeInitialize  = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}`
	sizeInitialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	sizeList        = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
)

func sizeCall(tool string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{"text":"x"}}}`, tool)
}

func sizeGateway(agent string) string {
	return fmt.Sprintf("secrets: key: env: \"KEY\"\nkeys: bench: {secret: \"key\", agent: %q}\n", agent)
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
	s.Rig = rig.New(s.t, sizeGateway("nova")+config)
	s.Env = append(s.Env, "KEY="+sizeKey)
	s.Apply()
}

func (s *sizeRun) login(provider *oauthtest.Provider) {
	cmd, printed := s.Command("login", "--no-browser", "nova", "up"), new(rig.Buffer)
	cmd.Stdout = printed
	login := rig.Start(s.t, cmd)
	rig.Eventually(s.t, "login prints an address", func() bool { return strings.HasSuffix(printed.String(), "\n") })
	page, err := http.Get(provider.Approve(strings.TrimSpace(printed.String())))
	s.Check(err)
	page.Body.Close()
	<-login.Exited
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
	s.rows = append(s.rows, sizeRow{what, planTime(s.t, cmd)})
}

// relay times one request of a new client of a stdio front. The result must have at least that many bytes.
func (s *sizeRun) relay(what, front, server, request string, size int) {
	cmd := s.Command(front, "--agent", "nova", "--server", server)
	stdin, err := cmd.StdinPipe()
	s.Check(err)
	stdout, err := cmd.StdoutPipe()
	s.Check(err)
	s.server = rig.Start(s.t, cmd)
	replies := bufio.NewReaderSize(stdout, 1<<20)
	ask := func(lines string) []byte {
		fmt.Fprintln(stdin, lines)
		reply, err := replies.ReadBytes('\n')
		s.Check(err)
		return reply
	}
	ask(sizeInitialize)
	s.served(what, func() { s.expect(what, ask(sizeInitialized+"\n"+request), size) })
	s.server.Stop()
}

// serve starts a command that listens, and times it until it logs that word.
func (s *sizeRun) serve(command, ready string) {
	s.address = rig.FreeAddress(s.t)
	s.server = s.Start(command, "--bind", s.address)
	await := func() {
		rig.Eventually(s.t, command+" is ready", func() bool { return strings.Contains(s.server.Output.String(), ready) })
	}
	if command == "serve" {
		s.served("serve, its start", await)
	}
	await()
}

// post times one request to the gateway, in a new session if the route has them.
func (s *sizeRun) post(what, route, request string, size int) {
	session := ""
	send := func(body string) []byte {
		r, err := http.NewRequest(http.MethodPost, "http://"+s.address+route, strings.NewReader(body))
		s.Check(err)
		r.Header = http.Header{"Authorization": {"Bearer " + sizeKey}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if session != "" {
			r.Header.Set("Mcp-Session-Id", session)
		}
		response, err := http.DefaultClient.Do(r)
		s.Check(err)
		defer response.Body.Close()
		if body == sizeInitialize {
			session = response.Header.Get("Mcp-Session-Id")
		}
		reply, err := io.ReadAll(response.Body)
		s.Check(err)
		return reply
	}
	if !strings.HasPrefix(route, "/mcp/v1") {
		send(sizeInitialize)
		send(sizeInitialized)
	}
	s.served(what, func() { s.expect(what, send(request), size) })
}

func (s *sizeRun) expect(what string, reply []byte, size int) {
	if len(reply) < size || !bytes.Contains(reply, []byte(`"result"`)) {
		s.t.Fatalf("%s: %.500s", what, reply)
	}
}

// served times work that the running process does.
func (s *sizeRun) served(what string, work func()) {
	field := func(file, after string, skip int) float64 {
		data, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", s.server.Process.Pid, file))
		s.Check(err)
		_, rest, _ := strings.Cut(string(data), after)
		number, err := strconv.ParseFloat(strings.Fields(rest)[skip], 64)
		s.Check(err)
		return number
	}
	cpu := func() (ms float64) {
		const userTime, msPerTick = 11, 10
		for i := range 4 { // user and system time, then the same of its children
			ms += msPerTick * field("stat", ")", userTime+i)
		}
		return ms
	}
	start, before := time.Now(), cpu()
	work()
	s.rows = append(s.rows, sizeRow{what, figures{"ms": time.Since(start).Seconds() * 1000, "cpu": cpu() - before, "MiB": field("status", "VmHWM:", 0) / 1024}})
}
