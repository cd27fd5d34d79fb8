//go:build interop

package interop

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"duduclaw.dev/duduclaw/cli/rig"
)

// connectEntry starts an entry of nova's generated .mcp.json under the Go SDK's
// client, from the root directory and with no environment but the entry's and PATH.
func connectEntry(t *testing.T, r *rig.Rig, server string, options *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(r.Home, "agents", "nova", ".mcp.json"))
	r.Check(err)
	var file struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
			Env     map[string]string
		}
	}
	r.Check(json.Unmarshal(data, &file, json.MatchCaseInsensitiveNames(true)))
	entry := file.MCPServers[server]
	cmd := exec.Command(entry.Command, entry.Args...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=" + os.Getenv("PATH")}
	for name, value := range entry.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "interop", Version: "1"}, options).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	r.Check(err)
	t.Cleanup(func() { session.Close() })
	return session
}

func toolText(t *testing.T, session *mcp.ClientSession, name string, arguments map[string]any) (string, error) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, content := range result.Content {
		if piece, ok := content.(*mcp.TextContent); ok {
			text.WriteString(piece.Text)
		}
	}
	if result.IsError {
		return "", fmt.Errorf("the tool failed: %s", &text)
	}
	return text.String(), nil
}

func TestFilesystemServerFollowsAnEditOfTheConfig(t *testing.T) {
	docs := t.TempDir()
	config := func(verdict string) string {
		return fmt.Sprintf(`
servers: files: {command: "mcp-server-filesystem", args: [%q], trust_read_hints: true}
agents: nova: {servers: files: {}, action_rules: writes: {effect: "modify", verdict: %q}}`, docs, verdict)
	}
	r := rig.New(t, config("block"))
	r.Apply()
	r.Start("serve")
	changes := make(chan struct{}, 10)
	session := connectEntry(t, r, "files", &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes <- struct{}{} },
	})
	listsWrite := func() bool {
		list, err := session.ListTools(t.Context(), nil)
		r.Check(err)
		return slices.ContainsFunc(list.Tools, func(tool *mcp.Tool) bool { return tool.Name == "write_file" })
	}

	note := filepath.Join(docs, "note.txt")
	write := map[string]any{"path": note, "content": "written"}
	if _, err := toolText(t, session, "write_file", write); err == nil || !strings.Contains(err.Error(), `rule "writes"`) || listsWrite() {
		t.Errorf("a blocked write is listed, or gave %v", err)
	}
	if _, err := os.Stat(note); err == nil {
		t.Fatal("a blocked write reached the disk")
	}

	r.SetConfig(config("allow"))
	rig.Eventually(t, "the client hears of the change", func() bool { return len(changes) > 0 })
	rig.Eventually(t, "write_file is listed", listsWrite)
	_, err := toolText(t, session, "write_file", write)
	r.Check(err)
	if text, err := toolText(t, session, "read_text_file", map[string]any{"path": note}); text != "written" {
		t.Errorf("read %q, %v", text, err)
	}
}

func TestEverythingServerBothWays(t *testing.T) {
	const token = "canary-0123456789"
	r := rig.New(t, `
secrets: token: env: "TOKEN"
servers: all: {command: "mcp-server-everything", env: KEY: secret: "token"}
agents: nova: servers: all: {}`)
	r.Env = append(r.Env, "TOKEN="+token)
	r.Apply()
	session := connectEntry(t, r, "all", &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ann Example"}}, nil
		},
	})
	for tool, want := range map[string]string{"echo": "Echo: hello", "get-env": "<REDACT:SECRET:", "trigger-elicitation-request": "Ann Example"} {
		text, err := toolText(t, session, tool, map[string]any{"message": "hello"})
		if !strings.Contains(text, want) || strings.Contains(text, token) || strings.Contains(text, "DUDUCLAW_HOME") {
			t.Errorf("%s gave %q, %v; want %q in it", tool, text, err, want)
		}
	}
	if prompts, err := session.ListPrompts(t.Context(), nil); err != nil || len(prompts.Prompts) == 0 {
		t.Errorf("prompts: %v, %v", prompts, err)
	}
}

func TestStockAgeOpensABundle(t *testing.T) {
	r := rig.New(t, `
secrets: {mine: env: "MINE", theirs: env: "THEIRS"}
servers: up: command: "testserver"
agents: nova: servers: up: env: KEY: secret: "mine"
agents: vega: servers: up: env: KEY: secret: "theirs"`)
	r.Env = append(r.Env, "MINE=value-of-nova", "THEIRS=value-of-vega")
	r.Apply()
	bundle, err := exec.Command("age", "-d", "-i", filepath.Join(r.Home, "identity.key"), filepath.Join(r.Home, "agents", "nova", "secrets.age")).Output()
	if !strings.Contains(string(bundle), "value-of-nova") || strings.Contains(string(bundle), "value-of-vega") {
		t.Errorf("age gave %s, %v", bundle, err)
	}
}
