// Command sdkrelay serves another server's tools on stdio, with the Go SDK on
// both sides and no policy. It is a peer in the benchmarks.
//
//	sdkrelay URL
//	sdkrelay COMMAND [ARGUMENT...]
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("name a server's URL or command")
	}
	if err := relay(context.Background(), transportTo(os.Args[1], os.Args[2:])); err != nil {
		log.Fatal(err)
	}
}

func transportTo(server string, args []string) mcp.Transport {
	if !strings.HasPrefix(server, "http://") {
		return &mcp.CommandTransport{Command: exec.Command(server, args...), MaxLineLength: -1}
	}
	// With the default of two idle connections, most concurrent calls would dial.
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	return &mcp.StreamableClientTransport{Endpoint: server, HTTPClient: client, MaxEventSize: -1}
}

func relay(ctx context.Context, transport mcp.Transport) error {
	self := &mcp.Implementation{Name: "sdkrelay", Version: "1"}
	upstream, err := mcp.NewClient(self, nil).Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil {
		return err
	}
	defer upstream.Close()
	server := mcp.NewServer(self, nil)
	for tool, err := range upstream.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		server.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return upstream.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name, Arguments: request.Params.Arguments})
		})
	}
	return server.Run(ctx, &mcp.StdioTransport{})
}
