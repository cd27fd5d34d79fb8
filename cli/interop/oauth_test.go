//go:build interop

package interop

import (
	"crypto/rsa"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
)

// TestSharedSignIn has 16 bridges and serve live on one sign-in at oidc-provider,
// which ends the grant as soon as a refresh token is spent twice.
func TestSharedSignIn(t *testing.T) {
	const bridges, expiries, lifetime = 16, 20, 3 * time.Second
	provider, resource := startOIDCProvider(t, lifetime)
	r := rig.New(t, fmt.Sprintf("servers: up: {url: %q, auth: oauth: {}}\nagents: nova: servers: up: {}", resource))
	r.Apply()
	r.Start("serve", "--bind", rig.FreeAddress(t))
	loginAtOIDCProvider(r)
	refreshes := func() int { return strings.Count(provider.Output.String(), "granted refresh_token") }
	rig.Eventually(t, "serve refreshes by itself", func() bool { return refreshes() > 0 })

	sessions := make([]*mcp.ClientSession, bridges)
	for i := range sessions {
		bridge := &mcp.CommandTransport{Command: r.Command("mcp-remote-bridge", "--agent", "nova", "--server", "up")}
		session, err := mcp.NewClient(&mcp.Implementation{Name: "interop", Version: "1"}, nil).Connect(t.Context(), bridge, nil)
		r.Check(err)
		defer session.Close()
		sessions[i] = session
	}
	var calls atomic.Int64
	var callers sync.WaitGroup
	// A token is replaced at half its life, so the last two have yet to expire.
	first, start := refreshes(), time.Now()
	for _, session := range sessions {
		callers.Go(func() {
			for ; refreshes() < first+expiries+2 && !t.Failed(); time.Sleep(200 * time.Millisecond) {
				if answer, err := toolText(t, session, "whoami", nil); err != nil || answer != "operator" {
					t.Errorf("call %d: %q, %v", calls.Load(), answer, err)
				}
				calls.Add(1)
			}
		})
	}
	callers.Wait()
	made, took := refreshes()-first, time.Since(start)
	if strings.Contains(provider.Output.String(), "refused ") {
		t.Error("the provider refused a token request")
	} else if most := int(took/(lifetime/2)) + 2; made > most {
		t.Errorf("%d refreshes in %v, where %d would do", made, took, most)
	}
	t.Logf("%d calls and %d refreshes in %v", calls.Load(), made, took.Round(time.Second))
}

// startOIDCProvider also starts the MCP server that takes its tokens, and returns that one's URL.
func startOIDCProvider(t *testing.T, lifetime time.Duration) (*rig.Process, string) {
	server := httptest.NewUnstartedServer(nil)
	address, resource := rig.FreeAddress(t), "http://"+server.Listener.Addr().String()+"/mcp"
	cmd := exec.Command("node", "testdata/oidc-provider.mjs", address, resource, fmt.Sprint(lifetime.Seconds()))
	cmd.Env = []string{"NODE_MODULES=" + os.Getenv("NODE_MODULES")}
	provider := rig.Start(t, cmd)
	var key *rsa.PublicKey
	rig.Eventually(t, "oidc-provider listens", func() bool {
		key, _ = jwt.ParseRSAPublicKeyFromPEM([]byte(provider.Output.String()))
		return key != nil
	})

	routes := http.NewServeMux()
	routes.Handle("/.well-known/oauth-protected-resource/mcp", oauthtest.Answer(http.StatusOK,
		oauthtest.Object{"resource": resource, "authorization_servers": []string{"http://" + address}, "scopes_supported": []string{"tools"}}))
	routes.HandleFunc("/mcp", func(w http.ResponseWriter, request *http.Request) {
		var claims jwt.RegisteredClaims
		if _, err := jwt.ParseWithClaims(strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "), &claims,
			func(*jwt.Token) (any, error) { return key, nil }, jwt.WithAudience(resource), jwt.WithExpirationRequired()); err != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		oauthtest.ServeWhoami(w, request, claims.Subject)
	})
	server.Config.Handler = routes
	server.Start()
	t.Cleanup(server.Close)
	return provider, resource
}

// loginAtOIDCProvider plays a person at the provider's own login and consent forms.
func loginAtOIDCProvider(r *rig.Rig) {
	cmd, printed := r.Command("login", "--no-browser", "nova", "up"), new(rig.Buffer)
	cmd.Stdout = printed
	login := rig.Start(r.T, cmd)
	rig.Eventually(r.T, "login prints an address", func() bool { return strings.HasSuffix(printed.String(), "\n") })
	jar, err := cookiejar.New(nil)
	r.Check(err)
	browser := http.Client{Jar: jar}
	page, err := browser.Get(strings.TrimSpace(printed.String()))
	r.Check(err)
	page.Body.Close()
	for _, prompt := range []string{"login", "consent"} {
		page, err = browser.PostForm(page.Request.URL.String(), url.Values{"prompt": {prompt}, "login": {"operator"}, "password": {"any"}})
		r.Check(err)
		page.Body.Close()
	}
	rig.Eventually(r.T, "login succeeds", func() bool { return strings.Contains(login.Output.String(), "Signed nova in") })
}
