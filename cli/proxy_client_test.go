package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// modernMeta is the member of params with which a request is of the newer era.
const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}},` +
	`"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"}}`

// A lineClient writes raw lines to a proxy, to send what no SDK would.
type lineClient struct {
	*rig.Process
	t      *testing.T
	stdin  io.WriteCloser
	lines  chan []byte
	unread [][]byte
	lastID int
}

// startProxy connects agent nova to server "up", without a handshake.
func startProxy(t *testing.T, r *rig.Rig, flags ...string) *lineClient {
	t.Helper()
	cmd := r.Command(append([]string{"mcp-proxy", "--agent", "nova", "--server", "up"}, flags...)...)
	stdin, err := cmd.StdinPipe()
	r.Check(err)
	stdout, theirs, err := os.Pipe()
	r.Check(err)
	cmd.Stdout = theirs
	c := &lineClient{Process: rig.Start(t, cmd), t: t, stdin: stdin, lines: make(chan []byte, 1000)}
	r.Check(theirs.Close())
	go func() {
		defer stdout.Close()
		defer close(c.lines)
		for reader := bufio.NewReader(stdout); ; {
			line, err := reader.ReadBytes('\n')
			if err != nil {
				return
			}
			c.lines <- line
		}
	}()
	return c
}

// openProxy applies a config and opens a session of the older era.
func openProxy(t *testing.T, config string, flags ...string) (*rig.Rig, *lineClient) {
	t.Helper()
	r := rig.New(t, config)
	r.Apply()
	return r, startProxy(t, r, flags...).initialize()
}

func (c *lineClient) initialize() *lineClient {
	c.t.Helper()
	reply := c.await(c.request("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`))
	if !rawjson.IsTrue(reply, "result", "capabilities", "tools", "listChanged") {
		c.t.Fatalf("initialize: %s", reply)
	}
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func (c *lineClient) send(line string) {
	c.t.Helper()
	if _, err := io.WriteString(c.stdin, line+"\n"); err != nil {
		c.t.Fatal(err)
	}
}

func (c *lineClient) request(method, params string) (id string) {
	c.t.Helper()
	c.lastID++
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, c.lastID, method, params))
	return fmt.Sprint(c.lastID)
}

func (c *lineClient) startCall(tool, arguments string) (id string) {
	c.t.Helper()
	return c.request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

// awaitMember returns the first message, not returned before, in which a member has that value.
func (c *lineClient) awaitMember(name, value string) []byte {
	c.t.Helper()
	for timeout := time.After(rig.Patience); ; {
		if i := slices.IndexFunc(c.unread, func(line []byte) bool { return string(rawjson.Get(line, name)) == value }); i >= 0 {
			line := c.unread[i]
			c.unread = slices.Delete(c.unread, i, i+1)
			return line
		}
		select {
		case line, open := <-c.lines:
			if !open {
				c.t.Fatalf("the proxy ended before a message with %s %s", name, value)
			}
			c.unread = append(c.unread, line)
		case <-timeout:
			c.t.Fatalf("no message with %s %s among %.2000s", name, value, c.unread)
		}
	}
}

func (c *lineClient) await(id string) []byte {
	c.t.Helper()
	return c.awaitMember("id", id)
}

// text is the text of the result of a call, which must succeed.
func (c *lineClient) text(id string) string {
	c.t.Helper()
	reply := c.await(id)
	for item := range rawjson.Elements(rawjson.Get(reply, "result", "content")) {
		return rawjson.GetText(item, "text")
	}
	c.t.Fatalf("no text in %.500s", reply)
	return ""
}

func (c *lineClient) wantText(id, want string) {
	c.t.Helper()
	if got := c.text(id); got != want {
		c.t.Errorf("got %.200q, want %.200q", got, want)
	}
}

func (c *lineClient) wantError(id string, code int, part string) {
	c.t.Helper()
	reply := c.await(id)
	if string(rawjson.Get(reply, "error", "code")) != fmt.Sprint(code) || !strings.Contains(rawjson.GetText(reply, "error", "message"), part) {
		c.t.Errorf("got %.500s, want error %d with %q", reply, code, part)
	}
}

func (c *lineClient) wantTools(params, want string) []byte {
	c.t.Helper()
	result := rawjson.Get(c.await(c.request("tools/list", params)), "result")
	var names []string
	for tool := range rawjson.Elements(rawjson.Get(result, "tools")) {
		names = append(names, rawjson.GetText(tool, "name"))
	}
	if got := strings.Join(names, " "); got != want || rawjson.Get(result, "nextCursor") != nil {
		c.t.Errorf("the tools are %q, want %q on one page", got, want)
	}
	return result
}
