package session_test

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
)

func text(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// sdkServer has a tool that logs, reports progress and asks for a name, as a server of that revision does.
func sdkServer(version string, runs *atomic.Int32) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, &mcp.ServerOptions{
		Instructions:              "Be kind.",
		SupportedProtocolVersions: []string{version},
		SubscribeHandler:          func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler:        func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	server.AddResource(&mcp.Resource{Name: "note", URI: "test://note"}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "a note"}}}, nil
	})
	question := &mcp.ElicitParams{Message: "Who?", RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{"name": map[string]any{"type": "string"}}}}
	mcp.AddTool(server, &mcp.Tool{Name: "greet"}, func(ctx context.Context, request *mcp.CallToolRequest, _ any) (_ *mcp.CallToolResult, _ any, err error) {
		answer, _ := request.Params.InputResponses["who"].(*mcp.ElicitResult)
		if version == wire.ModernVersion && answer == nil {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"who": question}, RequestState: "state"}, nil, nil
		}
		runs.Add(1)
		if answer == nil {
			if answer, err = request.Session.Elicit(ctx, question); err != nil {
				return nil, nil, err
			}
		}
		err = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: request.Params.GetProgressToken(), Progress: 1})
		return text(fmt.Sprint("hello ", answer.Content["name"])), nil, err
	})
	return server
}

func TestAnyClientReachesAnyServer(t *testing.T) {
	for _, clientVersion := range []string{wire.LegacyVersion, wire.ModernVersion} {
		for _, serverVersion := range []string{wire.LegacyVersion, wire.ModernVersion} {
			t.Run(clientVersion+" to "+serverVersion, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { converse(t, clientVersion, serverVersion) })
			})
		}
	}
}

func converse(t *testing.T, clientVersion, serverVersion string) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var runs, progress, changes, updates atomic.Int32
	server := sdkServer(serverVersion, &runs)
	options := session.Options{Dial: func(client wire.Peer) (wire.Pipe, error) {
		ours, theirs := net.Pipe()
		_, err := server.Connect(t.Context(), &mcp.IOTransport{Reader: theirs, Writer: theirs}, nil)
		return newLinePipe(ours, client), err
	}}
	if serverVersion == wire.ModernVersion {
		options.Era = schema.EraModern
	}
	ours, theirs := net.Pipe()
	var upstream struct{ wire.Pipe }
	front := newLinePipe(ours, &upstream)
	defer front.Close()
	if clientVersion == wire.LegacyVersion {
		options.Client = front
	}
	s := session.New(options)
	defer s.Close()
	upstream.Pipe = s

	client, err := mcp.NewClient(&mcp.Implementation{Name: "sdk", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "world"}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			if r.Params.ProgressToken == "token" {
				progress.Add(1)
			}
		},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes.Add(1) },
		ResourceUpdatedHandler: func(context.Context, *mcp.ResourceUpdatedNotificationRequest) { updates.Add(1) },
	}).Connect(t.Context(), &mcp.IOTransport{Reader: theirs, Writer: theirs}, &mcp.ClientSessionOptions{ProtocolVersion: clientVersion})
	check(err)
	defer client.Close()
	if got := client.InitializeResult(); got.ProtocolVersion != clientVersion || got.Instructions != "Be kind." || got.ServerInfo.Name != "sdk" {
		t.Errorf("welcomed with %+v", got)
	}

	result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: "greet", Meta: mcp.Meta{"progressToken": "token"}})
	check(err)
	synctest.Wait()
	if got := result.Content[0].(*mcp.TextContent).Text; got != "hello world" || runs.Load() != 1 || progress.Load() != 1 {
		t.Errorf("got %q after %d runs with %d reports of progress", got, runs.Load(), progress.Load())
	}

	check(client.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "test://note"}))
	for _, when := range []string{"at first", "after reconnecting"} {
		time.Sleep(time.Second)
		changes.Store(0)
		updates.Store(0)
		mcp.AddTool(server, &mcp.Tool{Name: "new"}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
			return nil, nil, nil
		})
		check(server.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "test://note"}))
		time.Sleep(time.Second)
		if changes.Load() != 1 || updates.Load() != 1 {
			t.Errorf("%s: heard of %d changes and %d updates", when, changes.Load(), updates.Load())
		}
		s.Reconnect()
		time.Sleep(time.Second)
		if changes.Load() != 2 || updates.Load() != 2 {
			t.Errorf("%s: reconnecting left %d changes and %d updates", when, changes.Load(), updates.Load())
		}
	}
}
