//go:build unix

package cli_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// shellServer grants nova a server that is a shell script.
func shellServer(script string) string {
	return fmt.Sprintf(`
servers: up: {command: "sh", args: ["-c", %q]}
agents: nova: servers: up: {}
`, script)
}

// cannedServer is a script that answers the handshake and tools/list, and runs onCall with $id and $line set.
func cannedServer(onCall string) string {
	return shellServer(`while read -r line; do
		id=$(printf %s "$line" | sed -n 's/^{"jsonrpc":"2.0","id":\([^,]*\),.*/\1/p')
		case $line in
		*'"initialize"'*) echo '{"jsonrpc":"2.0","id":'$id',"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}}';;
		*tools/list*) echo '{"jsonrpc":"2.0","id":'$id',"result":{"tools":[{"name":"t"}]}}';;
		*tools/call*) ` + onCall + `;;
		esac
	done`)
}

func TestProxySurvivesNoiseAndBadInput(t *testing.T) {
	t.Parallel()
	_, c := openProxy(t, shellServer(`echo 'Starting up…'; echo '{"level":"info"}'; yes 'a line of the log' | head -n 20000 >&2; exec testserver`))
	c.send("this is not JSON")
	c.wantError("null", -32700, "not valid JSON")
	c.send("")
	c.send("{\"jsonrpc\":\"2.0\",\r\"id\":9007199254740993,\"method\":\"tools/call\",\"params\":{\"name\":\"echo\",\"arguments\":{\"text\":\"big\"}}}\r")
	c.wantText("9007199254740993", "big")
	rig.Eventually(t, "the noise is in the log", func() bool { return strings.Contains(c.Output.String(), "a line of the log") })
	c.Stop()
	for line := range c.lines {
		c.unread = append(c.unread, line)
	}
	if len(c.unread) > 0 {
		t.Errorf("the client was sent %s", c.unread)
	}
}

func TestProxyLogsAServersBanner(t *testing.T) {
	t.Parallel()
	_, c := openProxy(t, shellServer(`echo 'Starting up'; exec testserver`))
	rig.Eventually(t, "the banner is in the log", func() bool { return strings.Contains(c.Output.String(), "Starting up") })
}

func TestProxyRelaysBytes(t *testing.T) {
	t.Parallel()
	_, c := openProxy(t, cannedServer(`printf '{"result":{"got":%s},"extra":1e400,"jsonrpc":"2.0","id":%s}\n' "$line" "$id"`))
	const request = `{"jsonrpc":"2.0","id":70,"method":"tools/call","params":{"name":"t", "arguments":{"n":9007199254740993,"s":"\u00e9"}},"future":[]}`
	c.send(request)
	if got, want := string(c.await("70")), `{"result":{"got":`+request+`},"extra":1e400,"jsonrpc":"2.0","id":70}`+"\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestProxyLimitsOneMessage(t *testing.T) {
	t.Parallel()
	_, c := openProxy(t, cannedServer(`size=${line##*size\":}; printf '{"result":{"content":[{"text":"'
		head -c "${size%%\}*}" /dev/zero | tr '\0' x; echo '"}]},"jsonrpc":"2.0","id":'$id'}'`))
	c.wantError(c.startCall("t", fmt.Sprintf(`{"size":%d}`, 65<<20)), -32603, "limit of 64 MiB")
	c.wantText(c.startCall("t", fmt.Sprintf(`{"size":%d}`, 16<<20)), strings.Repeat("x", 16<<20))
	c.wantError(c.startCall("t", `{"text":"`+strings.Repeat("x", 65<<20)+`"}`), -32600, "limit of 64 MiB")
	c.wantText(c.startCall("t", `{"size":1}`), "x")
}

func TestProxyReportsACrashAndRecovers(t *testing.T) {
	t.Parallel()
	r := rig.New(t, cannedServer(`case $line in *crash*) echo "bad key $KEY" >&2; exit 3;; esac
		echo '{"jsonrpc":"2.0","id":'$id',"result":{"content":[{"text":"ok"}]}}'`)+`
secrets: key: env: "KEY"
servers: up: env: KEY: secret: "key"`)
	r.Env = append(r.Env, "KEY=hunter2")
	r.Apply()
	c := startProxy(t, r).initialize()
	c.wantError(c.startCall("t", `{"crash":true}`), -32603, "(exit status 3), so the outcome of a call in flight is unknown; its last output was: bad key [secret]")
	rig.Eventually(t, "the server is back", func() bool { return rawjson.Get(c.await(c.startCall("t", "{}")), "result") != nil })
	if c.Stop(); strings.Contains(c.Output.String(), "hunter2") {
		t.Errorf("the log has the secret:\n%s", c.Output)
	}
}

func TestProxyNamesAMissingCommand(t *testing.T) {
	t.Parallel()
	r := rig.New(t, `servers: up: command: "no-such-launcher", agents: nova: servers: up: {}`)
	r.Apply()
	if result := r.Try("", "call", "nova", "up.t"); result.Status != 1 || !strings.Contains(result.Stderr, `"no-such-launcher" is not on PATH`) {
		t.Errorf("got %+v", result)
	}
}

func TestProxyAnswersBeforeItExits(t *testing.T) {
	t.Parallel()
	_, c := openProxy(t, gateConfig(""))
	slow := c.startCall("sleep", `{"ms":300}`)
	if err := c.stdin.Close(); err != nil {
		t.Fatal(err)
	}
	c.wantText(slow, "slept")
	if <-c.Exited; c.ProcessState.ExitCode() != 0 {
		t.Errorf("the proxy ended with %s", c.ProcessState)
	}
}

func TestNoProcessOutlivesTheProxy(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*lineClient){
		"input closes": func(c *lineClient) { c.stdin.Close() },
		"SIGTERM":      func(c *lineClient) { c.Stop() },
		"SIGKILL":      (*lineClient).Kill,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pidFile := filepath.Join(t.TempDir(), "pid")
			_, c := openProxy(t, shellServer(`trap '' TERM; sleep 600 & echo $! >'`+pidFile+`'; testserver; wait`))
			pid, err := os.ReadFile(pidFile)
			if err != nil {
				t.Fatal(err)
			}
			running := func() bool {
				state, _ := exec.Command("ps", "-o", "stat=", "-p", strings.TrimSpace(string(pid))).Output()
				return len(state) > 0 && state[0] != 'Z'
			}
			if !running() {
				t.Fatal("the grandchild is not running")
			}
			end(c)
			rig.Eventually(t, "the grandchild is gone", func() bool { return !running() })
		})
	}
}

// Only the end of its input reaches a server in a container.
func TestAServerLosesItsInputBeforeItIsSignalled(t *testing.T) {
	t.Parallel()
	steps := filepath.Join(t.TempDir(), "steps")
	r, c := openProxy(t, shellServer(fmt.Sprintf(`trap 'echo TERM >>%[1]q' TERM; testserver; echo "input ended: $?" >>%[1]q; while :; do sleep 0.1; done`, steps)))
	if status := c.Stop(); status != 0 || applyRead(r, steps) != "input ended: 0\nTERM\n" {
		t.Errorf("exit status %d after:\n%s", status, applyRead(r, steps))
	}
}

func TestProxyKeepsUsageOffItsOutput(t *testing.T) {
	t.Parallel()
	if result := rig.New(t, "").Try("", "mcp-proxy", "--agent", "nova"); result.Status != 1 || result.Stdout != "" || !strings.Contains(result.Stderr, "--server") {
		t.Errorf("got %+v", result)
	}
}
