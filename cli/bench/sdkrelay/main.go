// Command sdkrelay serves another server's tools on stdio, with the Go SDK on
// both sides and no policy. It is a peer in the benchmarks.
//
//	sdkrelay [-idle N] URL
//	sdkrelay COMMAND [ARGUMENT...]
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os/exec"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	idle := flag.Int("idle", http.DefaultMaxIdleConnsPerHost, "connections to keep open")
	if flag.Parse(); flag.NArg() == 0 {
		log.Fatal("name a server's URL or command")
	}
	if err := relay(context.Background(), transportTo(flag.Arg(0), flag.Args()[1:], *idle)); err != nil {
		log.Fatal(err)
	}
}

func transportTo(server string, args []string, idle int) mcp.Transport {
	if !strings.HasPrefix(server, "http://") {
		return &mcp.CommandTransport{Command: exec.Command(server, args...), MaxLineLength: -1}
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: idle}}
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
