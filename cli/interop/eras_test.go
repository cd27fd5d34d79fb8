//go:build interop

package interop

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/cli/rig"
)

// TestAModernClientAnswersLegacyServers has npm's servers, held to the legacy
// era, ask for roots at their start and for sampling in the middle of a call.
func TestAModernClientAnswersLegacyServers(t *testing.T) {
	r := rig.New(t, `
servers: files: {command: "mcp-server-filesystem", era: "legacy"}
servers: everything: {command: "mcp-server-everything", era: "legacy"}
agents: nova: servers: {files: {}, everything: {}}`)
	r.Apply()
	root := t.TempDir()
	connect := func(server string) *mcp.ClientSession {
		client := mcp.NewClient(&mcp.Implementation{Name: "interop", Version: "1"}, &mcp.ClientOptions{
			CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) { //nolint:staticcheck // servers still use it
				return &mcp.CreateMessageResult{Role: "assistant", Model: "none", Content: &mcp.TextContent{Text: "a sampled answer"}}, nil //nolint:staticcheck // servers still use it
			},
		})
		client.AddRoots(&mcp.Root{URI: "file://" + root}) //nolint:staticcheck // servers still use it
		cmd := r.Command("mcp-proxy", "--agent", "nova", "--server", server)
		session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
		r.Check(err)
		t.Cleanup(func() { session.Close() })
		if version := session.InitializeResult().ProtocolVersion; version != wire.ModernVersion {
			t.Fatalf("the client speaks %s", version)
		}
		return session
	}
	files := connect("files")
	rig.Eventually(t, "the server has the client's root", func() bool {
		text, err := toolText(t, files, "list_allowed_directories", map[string]any{})
		r.Check(err)
		return strings.Contains(text, filepath.Base(filepath.Dir(root)))
	})
	text, err := toolText(t, connect("everything"), "trigger-sampling-request", map[string]any{"prompt": "Well?"})
	if !strings.Contains(text, "a sampled answer") {
		t.Error(text, err)
	}
}
