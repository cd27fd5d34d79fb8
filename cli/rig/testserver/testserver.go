// Package testserver is an MCP server for tests, built on the official Go SDK
// so that it shares no protocol code with duduclaw.
package testserver

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Main serves New on stdio, in both eras.
func Main() {
	flags := flag.NewFlagSet("testserver", flag.ExitOnError)
	pageSize := flags.Int("page-size", 0, "list this many tools a page")
	description := flags.String("describe", "Returns its text.", "the description of echo")
	_ = flags.Parse(os.Args[1:]) // exits on error
	if err := New(*description, *pageSize).Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Print(err)
	}
}

type arguments struct {
	Text string `json:"text,omitempty"`
	Path string `json:"path,omitempty"`
	Ms   int    `json:"ms,omitempty"`
}

// New returns a server with the tools echo, getenv, pid and sleep (read-only),
// write, and remove (destructive), the resource test://note and the prompt greet.
func New(echoDescription string, pageSize int) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "testserver", Version: "1"}, &mcp.ServerOptions{PageSize: pageSize})
	add := func(name, description string, hints *mcp.ToolAnnotations, run func(context.Context, arguments) (string, error)) {
		tool := &mcp.Tool{Name: name, Description: description, Annotations: hints}
		mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in arguments) (*mcp.CallToolResult, any, error) {
			text, err := run(ctx, in)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
	}
	readOnly := &mcp.ToolAnnotations{ReadOnlyHint: true}
	add("echo", echoDescription, readOnly, func(_ context.Context, in arguments) (string, error) { return in.Text, nil })
	add("getenv", "Returns the variable named by text, once path exists.", readOnly, func(ctx context.Context, in arguments) (string, error) {
		for in.Path != "" && ctx.Err() == nil {
			if _, err := os.Stat(in.Path); err == nil {
				break
			}
			time.Sleep(10 * time.Millisecond)
		}
		return os.Getenv(in.Text), nil
	})
	add("pid", "Returns the process id.", readOnly, func(context.Context, arguments) (string, error) { return fmt.Sprint(os.Getpid()), nil })
	add("sleep", "Waits for ms.", readOnly, func(ctx context.Context, in arguments) (string, error) {
		select {
		case <-time.After(time.Duration(in.Ms) * time.Millisecond):
		case <-ctx.Done():
		}
		return "slept", ctx.Err()
	})
	add("write", "Writes text to path.", nil, func(_ context.Context, in arguments) (string, error) {
		return "written", os.WriteFile(in.Path, []byte(in.Text), 0o600)
	})
	add("remove", "Removes path.", &mcp.ToolAnnotations{DestructiveHint: new(true)}, func(_ context.Context, in arguments) (string, error) {
		return "removed", os.Remove(in.Path)
	})
	server.AddResource(&mcp.Resource{Name: "note", URI: "test://note"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "test://note", Text: "a note"}}}, nil
	})
	server.AddPrompt(&mcp.Prompt{Name: "greet"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "hello"}}}}, nil
	})
	return server
}
