package cli_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/bridge/wire"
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
			r.Write("ca.pem", certificatePEM(upstream.Certificate().Raw))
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

func TestCAFileAddsToTheSystemsRoots(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the system's roots cannot be set by a variable here")
	}
	t.Parallel()
	upstream := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { oauthtest.ServeWhoami(w, r, "anyone") }))
	t.Cleanup(upstream.Close)
	r := rig.New(t, fmt.Sprintf(`servers: up: {url: %q, ca_file: "other.pem"}, agents: nova: servers: up: {}`, upstream.URL))
	public, private, err := ed25519.GenerateKey(nil)
	r.Check(err)
	other, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	r.Check(err)
	r.Write("other.pem", certificatePEM(other))
	r.Write("system.pem", certificatePEM(upstream.Certificate().Raw))
	r.Apply()
	r.Fails("unknown authority", "call", "nova", "up.whoami")
	r.Env = append(r.Env, "SSL_CERT_FILE="+filepath.Join(r.Config, "system.pem"))
	rig.WantText(t, r.Run("call", "nova", "up.whoami"), "anyone")
}

func certificatePEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// The client, of the older era, sends none of these headers, and knows the tool by another name.
func TestMirroredHeadersFollowTheGatewaysRenaming(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "regional"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{wire.ModernVersion}})
	inputSchema := json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	server.AddTool(&mcp.Tool{Name: "where", InputSchema: inputSchema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		seen := r.Extra.Header.Get("Mcp-Name") + " in " + r.Extra.Header.Get("Mcp-Param-Region")
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: seen}}}, nil
	})
	upstream := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(upstream.Close)
	r := rig.New(t, fmt.Sprintf(`servers: up: url: %q, agents: nova: servers: up: {}, secrets: main: env: "MAIN", `, upstream.URL)+gatewayMainKey)
	r.Env = append(r.Env, "MAIN="+gatewayMain)
	r.Apply()
	g := gatewayServe(r, "http-server", "--bind", "127.0.0.1:0")
	header, _ := g.want(200, "result", "POST", "/mcp/", gatewayMain, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{}}}`)
	session := []string{"Mcp-Session-Id", header.Get("Mcp-Session-Id")}
	g.want(202, "", "POST", "/mcp", gatewayMain, `{"jsonrpc":"2.0","method":"notifications/initialized"}`, session...)
	g.want(200, "where in eu", "POST", "/mcp", gatewayMain, gatewayCall("up__where", `{"region":"eu"}`), session...)
}
