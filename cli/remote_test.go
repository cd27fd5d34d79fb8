package cli_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/testserver"
)

// TestRemoteTransports reaches the Go SDK's server over TLS, on each transport,
// from a client that starts the bridge in / with nothing but the home.
func TestRemoteTransports(t *testing.T) {
	t.Parallel()
	server := func(*http.Request) *mcp.Server { return testserver.New("Echoes.", 0) }
	for name, newHandler := range map[string]func() http.Handler{
		"sessions": func() http.Handler { return mcp.NewStreamableHTTPHandler(server, nil) },
		"stateless": func() http.Handler {
			return mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
		},
		"sse": func() http.Handler { return mcp.NewSSEHandler(server, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var (
				handler atomic.Value
				token   atomic.Value
			)
			handler.Store(newHandler())
			token.Store("first-token")
			upstream := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer "+token.Load().(string) || r.Header.Get("X-Team") != "support" {
					w.WriteHeader(http.StatusUnauthorized)
					return
				}
				handler.Load().(http.Handler).ServeHTTP(w, r)
			}))
			t.Cleanup(upstream.Close)
			r := rig.New(t, fmt.Sprintf(`
secrets: token: file: "token"
servers: up: {url: %q, ca_file: "ca.pem", auth: bearer: secret: "token", headers: "X-Team": "support"}
agents: nova: servers: up: {}`, upstream.URL+"/mcp"))
			r.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: upstream.Certificate().Raw})))
			r.Write("token", "first-token\n")
			r.Apply()

			bridge := r.Command("mcp-remote-bridge", "--agent", "nova", "--server", "up")
			bridge.Dir, bridge.Env = "/", []string{"DUDUCLAW_HOME=" + r.Home}
			session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: bridge}, nil)
			r.Check(err)
			defer session.Close()
			echo := func() error {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: map[string]string{"text": "hi"}})
				if err == nil && result.Content[0].(*mcp.TextContent).Text != "hi" {
					t.Errorf("got %v", result.Content[0])
				}
				return err
			}
			r.Check(echo())

			handler.Store(newHandler()) // every session is forgotten
			r.Check(echo())

			token.Store("second-token")
			if err := echo(); err == nil || !strings.Contains(err.Error(), `refused secret "token"`) {
				t.Errorf("got %v, want the secret's name", err)
			}
			r.Write("token", "second-token\n")
			r.Apply()
			r.Check(echo())
		})
	}
}
