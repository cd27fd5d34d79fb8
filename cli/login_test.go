package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/cli/rig"
)

// A signInRig has agents nova and vega, who are both granted the OAuth server "up".
type signInRig struct {
	*rig.Rig
	provider *oauthtest.Provider
}

func signInConfig(url, auth string) string {
	return fmt.Sprintf("servers: up: {url: %q, auth: %s}\nagents: {nova: servers: up: {}, vega: servers: up: {}}", url, auth)
}

func newSignInRig(t *testing.T, settings string, options oauthtest.Options) signInRig {
	t.Parallel()
	provider := oauthtest.Start(t, options)
	r := signInRig{rig.New(t, signInConfig(provider.URL, "oauth: {"+settings+"}")), provider}
	r.Apply()
	return r
}

// startLogin returns the command, its stdin, and the address that the provider sends the browser back to.
func (r signInRig) startLogin(agent string) (*rig.Process, io.Writer, string) {
	cmd := r.Command("login", "--no-browser", agent, "up")
	stdin, err := cmd.StdinPipe()
	r.Check(err)
	printed := new(rig.Buffer)
	cmd.Stdout = printed
	login := rig.Start(r.T, cmd)
	rig.Eventually(r.T, "login prints an address", func() bool { return strings.HasSuffix(printed.String(), "\n") })
	return login, stdin, r.provider.Approve(strings.TrimSpace(printed.String()))
}

func (r signInRig) login(agent string) string {
	r.T.Helper()
	login, _, callback := r.startLogin(agent)
	r.has(r.visit(callback), "Connected")
	return r.ended(login, 0)
}

func (r signInRig) visit(address string) string {
	response, err := http.Get(address)
	r.Check(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	r.Check(err)
	return string(page)
}

func (r signInRig) ended(process *rig.Process, status int) string {
	r.T.Helper()
	select {
	case <-process.Exited:
	case <-time.After(rig.Patience):
		r.T.Fatal("the command does not end")
	}
	if got := process.ProcessState.ExitCode(); got != status {
		r.T.Fatalf("exit status %d, want %d", got, status)
	}
	return process.Output.String()
}

// output runs a command that must end with that status, and returns all that it printed.
func (r signInRig) output(status int, args ...string) string {
	r.T.Helper()
	return r.ended(r.Start(args...), status)
}

func (r signInRig) has(text string, patterns ...string) {
	r.T.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			r.T.Fatalf("no %q in:\n%s", pattern, text)
		}
	}
}

func (r signInRig) auditLog() string {
	data, err := os.ReadFile(filepath.Join(r.Home, "security_audit.jsonl"))
	r.Check(err)
	return string(data)
}

func TestLoginAndLogoutReachARunningBridge(t *testing.T) {
	r := newSignInRig(t, "", oauthtest.Options{})
	r.has(r.Run("plan"), `nova/up: not signed in; run "duduclaw login nova up"`)
	if _, err := os.Stat(filepath.Join(r.Home, "state.db")); err == nil {
		t.Error("plan created the database")
	}
	r.has(r.output(1, "call", "nova", "up.whoami"), `run "duduclaw login nova up"`)
	r.has(r.login("nova"), "Signed nova in to up")
	r.has(r.Run("plan"), "nova/up: signed in", "vega/up: not signed in")
	r.has(r.Try("", "status").Stdout, `nova/up +Ready`, `vega/up +NeedsLogin`, "duduclaw login vega up")

	bridge := startProxy(t, r.Rig).initialize()
	bridge.wantText(bridge.startCall("whoami", "{}"), "grant 1")
	r.has(r.output(1, "call", "vega", "up.whoami"), "duduclaw login vega up")
	r.login("vega")
	r.has(r.output(0, "logout", "nova", "up"), "revoke it at the provider")
	bridge.wantError(bridge.startCall("whoami", "{}"), wire.CodeInternal, "duduclaw login nova up")
	r.has(r.Run("call", "vega", "up.whoami"), "grant 2")
	r.has(r.output(0, "logout", "nova", "up"), "not signed in")
	r.has(r.output(1, "logout", "nova", "upp"), `did you mean "up"`)
	r.login("nova")
	bridge.wantText(bridge.startCall("whoami", "{}"), "grant 3")

	r.has(r.auditLog(), `(?s)remote_mcp_connect_started.*remote_mcp_connected.*remote_mcp_disconnected.*remote_mcp_token_revocation.*local_only_unknown_grant`)
	r.Check(filepath.WalkDir(r.Home, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); regexp.MustCompile(`(access|refresh|code)-[A-Z2-7]{26}`).Match(data) {
			t.Errorf("%s holds a token in clear", path)
		}
		return err
	}))
}

func TestLoginByPasting(t *testing.T) {
	redirect := strings.Replace("http://"+rig.FreeAddress(t)+"/back", "127.0.0.1", "localhost", 1)
	r := newSignInRig(t, fmt.Sprintf("redirect_uri: %q", redirect), oauthtest.Options{Reply: oauthtest.Object{"refresh_token": nil}})
	login, stdin, callback := r.startLogin("nova")
	r.has(callback, "^"+redirect+`\?`)
	r.has(r.output(1, "login", "--no-browser", "vega", "up"), "cannot listen on the redirect_uri")
	r.has(r.visit(redirect+"?code=x&state=other"), "Not connected")
	fmt.Fprintf(stdin, "just the code\n%s\n\n  %s\r\n", strings.Replace(callback, "/back", "/other", 1), strings.TrimPrefix(callback, "http://"))
	r.has(r.ended(login, 0), "not an address", "should start with "+redirect, "Signed nova in", "gave no refresh token")
	r.has(r.Run("call", "nova", "up.whoami"), "grant 1")
}

func TestLoginOpensTheBrowser(t *testing.T) {
	r := newSignInRig(t, "", oauthtest.Options{})
	browser := filepath.Join(t.TempDir(), "browser")
	r.Check(os.WriteFile(browser, []byte("#!/bin/sh\necho \"$1\" > \"$0.url\"\n"), 0o700))
	r.Env = append(r.Env, "BROWSER="+browser)
	login := r.Start("login", "nova", "up")
	var opened []byte
	rig.Eventually(t, "the browser is opened", func() bool {
		opened, _ = os.ReadFile(browser + ".url")
		return bytes.HasSuffix(opened, []byte("\n"))
	})
	callback := r.provider.Approve(string(bytes.TrimSpace(opened)))
	r.has(callback, `^http://127\.0\.0\.1:\d+/oauth/mcp/callback\?`)
	r.has(r.visit(callback+"&error=access_denied"), "Not connected")
	r.has(r.ended(login, 1), "access_denied")
	r.has(r.auditLog(), "remote_mcp_connect_failed.*provider_refused")
}

func TestLoginByDeviceCode(t *testing.T) {
	r := newSignInRig(t, `grant: "device_code"`, oauthtest.Options{})
	r.has(r.output(0, "login", "--no-browser", "nova", "up"), "WXYZ-1234", "/activate", "Signed nova in")
	r.has(r.Run("call", "nova", "up.whoami"), "grant 1")
}

func TestLoginChecksServersWithoutOAuth(t *testing.T) {
	r := newSignInRig(t, "", oauthtest.Options{})
	r.Env = append(r.Env, "TOKEN=a-stale-token")
	r.SetConfig(signInConfig(r.provider.URL, `bearer: secret: "token"`) + "\nsecrets: token: env: \"TOKEN\"")
	r.Apply()
	r.has(r.output(1, "login", "nova", "up"), `refused secret "token"`)
	if len(r.provider.Requests("/register")) > 0 {
		t.Error("a refused bearer token started OAuth")
	}
	r.provider.Override("/mcp", func(w http.ResponseWriter, request *http.Request) { oauthtest.ServeWhoami(w, request, "anyone") })
	r.has(r.output(0, "login", "nova", "up"), "accepts the bearer token")

	r.provider.Override("/.well-known/oauth-protected-resource/mcp", http.NotFound)
	r.SetConfig(signInConfig(r.provider.URL, "oauth: {}"))
	r.Apply()
	r.has(r.Run("call", "nova", "up.whoami"), "anyone")
	r.has(r.output(0, "login", "nova", "up"), "without a sign-in")
	r.has(r.Run("plan"), "nova/up: the server asks for no sign-in")
}

func TestAccessTokenIsSentAsBearerAndRedactedFromResults(t *testing.T) {
	r := newSignInRig(t, "", oauthtest.Options{Reply: oauthtest.Object{"token_type": "bot"}, MCP: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		oauthtest.ServeWhoami(w, request, request.Header.Get("Authorization"))
	})})
	r.login("nova")
	r.has(r.Run("call", "nova", "up.whoami"), "^Bearer <REDACT")
}

func TestApplyKeepsSignInsUntilTheirServerIsRemoved(t *testing.T) {
	r := newSignInRig(t, "", oauthtest.Options{})
	r.login("nova")
	r.login("vega")
	r.Run("apply", "--auto-approve", "--agent", "nova") // vega may be another host's now
	r.Run("apply", "--auto-approve", "--agent", "*")
	r.has(r.Run("call", "vega", "up.whoami"), "grant 2")

	r.SetConfig(signInConfig(r.provider.URL, "oauth: {}") + "\nagents: nova: servers: up: auth: {}")
	r.has(r.Run("plan"), "nova/up: no longer declared")
	r.has(r.output(0, "apply", "--auto-approve"), "Signed nova out of up.*revoke it at the provider")
	r.SetConfig(signInConfig(r.provider.URL, "oauth: {}"))
	r.Apply()
	r.has(r.output(1, "call", "nova", "up.whoami"), "duduclaw login nova up")
	r.has(r.Run("call", "vega", "up.whoami"), "grant 2")
}

func TestServeRefreshesAheadAndForgivesASlip(t *testing.T) {
	r := newSignInRig(t, "", oauthtest.Options{Lifetime: 2 * time.Second})
	serve := startServe(r.Rig, "--bind", rig.FreeAddress(t))
	r.login("nova")
	rig.Eventually(t, "serve refreshes twice", func() bool { return len(r.provider.Requests("/token")) >= 3 })

	r.SetConfig(fmt.Sprintf("servers: up: {url: %q, auth: oauth: {}}\nagents: vega: servers: up: {}", r.provider.URL))
	rig.Eventually(t, "access is cut", func() bool { return strings.Contains(r.Try("", "call", "nova", "up.whoami").Stderr, "not applied") })
	r.has(r.output(0, "apply", "--auto-approve"), "nova/up: removed earlier.*duduclaw logout nova up")
	r.SetConfig(signInConfig(r.provider.URL, "oauth: {}"))
	rig.Eventually(t, "the sign-in works again", func() bool { return r.Try("", "call", "nova", "up.whoami").Stdout == "grant 1\n" })

	r.provider.Revoke()
	rig.Eventually(t, "serve asks for a login", func() bool { return strings.Contains(serve.Output.String(), "invalid_grant") })
	if r.provider.Reuses() > 0 {
		t.Error("a refresh token was spent twice")
	}
}
