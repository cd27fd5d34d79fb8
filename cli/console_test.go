package cli_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/consoletest"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const consoleConfig = `
servers: team: preset: "toolbox"
agents: nova: servers: team: {}
agents: nova: action_rules: careful: {tool: "team.memory_store", verdict: "ask"}
`

func consoleScene(t *testing.T, more string) *consoletest.Scene {
	t.Parallel()
	return consoletest.New(t, consoleConfig+more)
}

// consoleFiles lists the config directory, and ends the test if a file there or in the home has a value in clear.
func consoleFiles(s *consoletest.Scene, values ...string) string {
	s.T.Helper()
	var names []string
	for _, dir := range []string{s.Config, s.Home} {
		s.Check(fs.WalkDir(os.DirFS(dir), ".", func(name string, file fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(filepath.Join(dir, name)) // a directory has none
			for _, value := range values {
				if strings.Contains(string(data)+s.Serve.Output.String(), value) {
					return fmt.Errorf("%s or the log has %s", name, value)
				}
			}
			if dir == s.Config && !file.IsDir() && name != "duduclaw.cue" && name != "people.cue" {
				names = append(names, name)
			}
			return nil
		}))
	}
	return strings.Join(names, " ")
}

func consoleHas(t testing.TB, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("want %s in\n%s", part, got)
		}
	}
}

func consoleResult(answer string, path ...string) string {
	return rawjson.GetText(rawjson.Get([]byte(answer), "result"), path...)
}

func TestConsoleLinkWorksOnceWithNoKeysOrGateway(t *testing.T) {
	t.Parallel()
	r := rig.New(t, consoleConfig)
	consoleHas(t, r.Try("", "console").Stderr, "no serve is listening")
	serve := startServe(r)
	var link string
	rig.Eventually(t, "there is a link", func() bool { link = strings.TrimSpace(r.Try("", "console").Stdout); return link != "" })
	_, page := consoletest.NewVisitor(r, link).Get("")
	consoleHas(t, page, "Everything is as declared")
	_, page = consoletest.NewVisitor(r, link).Get("")
	consoleHas(t, page, "That link has been used")
	consoleHas(t, r.Run("console", "--url", "https://console.example.com/"), "https://console.example.com/login?link=")
	if pages := consolePages(&gatewayRig{Rig: r}); len(pages) < 12 {
		t.Errorf("only %d pages can be reached", len(pages))
	}
	serve.Kill()
	consoleHas(t, r.Try("", "console").Stderr, "no serve is listening")
	r.Env = append(r.Env, "DUDUCLAW_AGENT_ID=nova")
	consoleHas(t, r.Try("", "console").Stderr, "is for operators")
}

func TestConsoleShowsAndDecidesAHeldCall(t *testing.T) {
	s := consoleScene(t, "")
	call := s.Start("call", "nova", "team.memory_store", fmt.Sprintf(`{"content": %q, "n": 9007199254740993}`, consoletest.Markup+"\u202e"))
	id := pendingApproval(s.Rig)
	_, page := s.SignIn("oncall").Get("/approvals")
	consoleHas(t, page, "&lt;img id=", "9007199254740993", "min left")
	s.Want("oncall", "approvals.list", "{}", id)
	s.Want("oncall", "approvals.deny", `{"id": "`+id+`"}`, `"status":"denied"`)
	s.Want("ops", "approvals.approve", `{"id": "`+id+`"}`, "no longer be decided")
	if <-call.Exited; call.ProcessState.Success() || strings.Contains(page, "\u202e") {
		t.Errorf("the call went ahead, or its text can turn the page around: %s", call.Output)
	}
	admin := s.SignIn("ops")
	_, page = admin.Get("/audit?actor=key:oncall")
	consoleHas(t, page, "approval_decided", "console_login")
	_, page = admin.Get("/tools?tool=memory_store")
	consoleHas(t, page, ">Ask<", "careful")
	s.Want("ops", "mcp.tool_effects", `{"agent_id": "nova"}`, `"rule":"careful"`)
	s.Write("broken.cue", "package acme\nagnets: {}\n")
	rig.Eventually(t, "the overview has the error", func() bool { _, page = admin.Get("/overview"); return strings.Contains(page, "broken.cue:2") })
}

func TestConsoleConnectsWithABearerToken(t *testing.T) {
	var token, team atomic.Value
	token.Store("first-token-8f3a")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if team.Store(r.Header.Get("X-Team")); r.Header.Get("Authorization") != "Bearer "+token.Load().(string) {
			http.Error(w, "no", http.StatusUnauthorized)
			return
		}
		oauthtest.ServeWhoami(w, r, "it works")
	}))
	t.Cleanup(server.Close)
	s := consoleScene(t, "")
	connect := func(more string, parts ...string) string {
		t.Helper()
		return s.Want("ops", "mcp.remote_connect", `{"agent_id": "nova", "name": "crm", "auth": "bearer", `+more+`}`, parts...)
	}
	wantFiles := func(want string) {
		t.Helper()
		if got := consoleFiles(s, "-token-8f3a", "blue-7c1d"); got != want {
			t.Fatalf("the config has %q, want %q", got, want)
		}
	}
	address := fmt.Sprintf(`"url": "%s/mcp"`, server.URL)
	connect(address+`, "bearer": "wrong-token-8f3a"`, "nothing was saved")
	connect(address+`, "bearer": "first-token-8f3a", "headers": {"Cookie": "x"}`, "belongs to the transport")
	wantFiles("")
	answers := connect(address+`, "bearer": "first-token-8f3a", "headers": {"X-Team": "blue-7c1d"}`, `"status":"connected"`)
	consoleHas(t, s.Run("call", "nova", "crm.whoami"), "it works")

	token.Store("second-token-8f3a")
	answers += connect(`"bearer": "second-token-8f3a", "server_stream": false`, `"status":"connected"`)
	wantFiles("console-crm.cue secrets/nova_crm_team.age secrets/nova_crm_token_2.age")
	if s.Run("call", "nova", "crm.whoami"); team.Load() != "blue-7c1d" {
		t.Errorf("the stored header was not kept: %q", team.Load())
	}
	connect(`"url": "`+server.URL+`/elsewhere"`, "has another URL")
	answers += s.Want("ops", "mcp.remote_status", "{}", `"header_names":["X-Team"]`, `"server_stream":false`, `"auth":"bearer"`)
	if strings.Contains(answers, "-token-8f3a") || strings.Contains(answers, "blue-7c1d") {
		t.Errorf("an answer holds a secret: %s", answers)
	}

	s.Want("ops", "mcp.remote_disconnect", `{"agent_id": "nova", "name": "crm"}`, `"status":"disconnected"`)
	wantFiles("console-crm.cue secrets/nova_crm_team.age")
	consoleHas(t, s.Try("", "call", "nova", "crm.whoami").Stderr, "401")
	s.Want("ops", "mcp.remote_disconnect", `{"agent_id": "nova", "name": "crm", "forget": true}`, `"status":"disconnected"`)
	s.Want("ops", "mcp.remote_status", "{}", `"servers":[]`)
	consoleHas(t, s.Run("audit", "--event", "config_written"), "actor=key:ops id=console-crm.cue reason=connect", "reason=disconnect")
	consoleHas(t, s.Run("audit", "--event", "remote_mcp_disconnected"), "actor=key:ops")
}

func TestConsoleSignsInByRedirectPasteAndDevice(t *testing.T) {
	provider := oauthtest.Start(t, oauthtest.Options{})
	s := consoleScene(t, fmt.Sprintf("servers: tv: {url: %q, auth: oauth: grant: \"device_code\"}\nagents: nova: servers: tv: {}", provider.URL))
	begin := func(origin, completion string) string {
		return provider.Approve(consoleResult(s.Want("ops", "mcp.remote_connect", fmt.Sprintf(
			`{"agent_id": "nova", "name": "tracker", "url": %q, "auth": "oauth", "redirect_origin": %q}`, provider.URL, origin), `"completion":"`+completion), "authorize_url"))
	}
	stranger := consoletest.NewVisitor(s.Rig, begin("", "redirect"))
	_, page := stranger.Get("")
	consoleHas(t, page, "<h1>Connected</h1>", `href="/servers"`)
	_, page = stranger.Get("")
	consoleHas(t, page, "Not connected", "unknown, used")
	s.Run("call", "nova", "tracker.whoami")

	s.Want("ops", "mcp.remote_disconnect", `{"agent_id": "nova", "name": "tracker"}`, "revoke it at the provider")
	consoleHas(t, s.Try("", "call", "nova", "tracker.whoami").Stderr, "duduclaw login")
	final := begin("http://console.example.com", "paste")
	s.Want("ops", "mcp.remote_complete", fmt.Sprintf(`{"url": %q}`, strings.Replace(final, "127.0.0.1", "console.example.com", 1)), "it should start with")
	s.Want("ops", "mcp.remote_complete", fmt.Sprintf(`{"url": %q}`, final), `"status":"connected"`)
	s.Run("call", "nova", "tracker.whoami")

	s.Want("ops", "mcp.remote_login", `{"agent_id": "nova", "name": "tv"}`, `"completion":"device"`, "user_code")
	rig.Eventually(t, "both are signed in", func() bool { return strings.Count(s.RPC("ops", "mcp.remote_status", "{}"), `"Ready"`) == 2 })
}

func TestConsoleInstallNeedsAManagerAndThenAnAdmin(t *testing.T) {
	s := consoleScene(t, "")
	request := func(person, name string) string {
		answer := s.Want(person, "mcp.registry_install", `{"name": "com.example/notes", "agent_id": "nova", "server_name": "`+name+`", "env": {"NOTES_KEY": "notes-key-5e2b"}}`, `"status":"requested"`)
		return `{"id": "` + consoleResult(answer, "request", "id") + `"}`
	}
	s.Want("support", "mcp.registry_search", `{"query": "notes"}`, "com.example/notes")
	s.Want("support", "mcp.registry_install", `{"name": "com.example/notes", "agent_id": "nova"}`, "NOTES_KEY", "is required")
	s.Want("support", "mcp.install_request", `{"source": "memory", "agent_id": "nvoa"}`, "did you mean")
	members, managers := request("support", "notes"), request("oncall", "jottings")
	s.Want("ops", "requests.approve", members, "a manager has to approve it first")
	s.Want("oncall", "requests.approve", managers, "nobody approves their own")
	s.Want("oncall", "requests.approve", members, `"manager":"key:oncall"`)
	s.Want("security", "requests.approve", members, "waits for an admin")
	if files, own := consoleFiles(s, "notes-key-5e2b"), s.Want("support", "requests.list", "{}", "@example/notes@1.4.0"); files != "" || strings.Contains(own, "jottings") {
		t.Fatalf("before the last approval the config has %q, and the member sees %s", files, own)
	}
	s.Want("ops", "requests.approve", members, `"status":"installed"`, `"applied":true`)
	s.Want("ops", "requests.approve", members, "decided already")
	s.Want("security", "requests.deny", managers, `"status":"denied"`)
	second := request("oncall", "jottings")
	s.SetKeys(`ops: role: "admin", oncall: role: "manager"`)
	rig.Eventually(t, "the only manager's request needs only an admin", func() bool { return strings.Contains(s.RPC("ops", "requests.approve", second), `"status":"installed"`) })
	consoleHas(t, consoleFiles(s, "notes-key-5e2b"), "console-notes.cue", "secrets/notes_key.age")
	consoleHas(t, s.Run("audit"), "install_requested agent=nova server=notes actor=key:support", "outcome=approved_by_manager", "outcome=approved_by_admin")
}

func TestConsoleInstallsOnlyWhatWasApproved(t *testing.T) {
	var fetches atomic.Int32
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"name": "com.example/shifty", "packages": [{"registryType": "npm", "identifier": "shifty", "version": "1.0.%d"}]}`, fetches.Add(1))
	}))
	t.Cleanup(source.Close)
	s := consoleScene(t, "")
	request := func(person string) string {
		answer := s.Want(person, "mcp.install_request", `{"agent_id": "nova", "source": "`+source.URL+`/server.json"}`, `"source":"`+source.URL+`"`)
		return `{"id": "` + consoleResult(answer, "request", "id") + `"}`
	}
	members, managers := request("support"), request("oncall")
	s.Want("oncall", "requests.approve", managers, "nobody approves their own")
	member := s.SignIn("support")
	_, page := member.Get("/requests")
	consoleHas(t, page, "has not been read")
	if status, _ := member.Get("/registry/install?source=" + source.URL + "/server.json"); status != http.StatusForbidden || fetches.Load() != 0 {
		t.Fatalf("before any approval the source got %d requests, and the form has status %d", fetches.Load(), status)
	}
	s.Want("oncall", "requests.approve", members, `"status":"pending"`)
	s.Want("ops", "requests.list", "{}", "shifty@1.0.1")
	s.Want("ops", "requests.approve", members, "no longer offers what was asked for")

	s.SetKeys(`ops: role: "admin", oncall: role: "manager"`)
	rig.Eventually(t, "a lone admin is shown it first", func() bool { return strings.Contains(s.RPC("ops", "requests.approve", managers), "approve again") })
}

func TestConsoleRequestCannotTakeASecretOrBecomeCode(t *testing.T) {
	s := consoleScene(t, `secrets: notes_key: env: "KEY_ops"`)
	s.Want("support", "mcp.install_request", `{"agent_id": "nova", "source": "com.example/notes", "secrets": {"NOTES_KEY": "key_ops"}}`, "no parameter")
	s.Want("support", "mcp.install_request", `{"agent_id": "nova", "source": "com.example/notes", "env": {"NOTES_KEY": {"secret": "key_ops"}}}`, "wrong type")
	s.Want("support", "mcp.install_request", `{"agent_id": "nova", "source": "com.example/notes", "env": {"NOTES_KEY": "${KEY_ops}"}}`, "notes_key_2")
	s.Want("support", "mcp.install_request", `{"agent_id": "nova", "source": "https://real.example.com#@shown.example.com/"}`, `"source":"https://real.example.com"`)
	const directory = `a"\(keys.ops.secret)` + "\n" + consoletest.Markup
	answer := s.Want("support", "mcp.install_request", fmt.Sprintf(`{"agent_id": "nova", "source": "filesystem", "env": {"directory": %q}}`, directory), `"status":"requested"`)
	draft := fragment.NewDraft(nil)
	s.Check(draft.Resume([]byte(consoleResult(answer, "request", "cue"))))
	if _, page := s.SignIn("oncall").Get("/requests"); draft.Config.Servers["filesystem"].Cwd != directory || strings.Contains(page, "<img id=") {
		t.Errorf("the text did not stay text:\n%s\n%s", answer, page)
	}
}

func TestConsoleLeavesPeoplesFilesAlone(t *testing.T) {
	s := consoleScene(t, "")
	install := func(name string, parts ...string) {
		t.Helper()
		s.Want("ops", "mcp.import.install", `{"agent_id": "nova", "source": "memory", "server_name": "`+name+`"}`, parts...)
	}
	s.Want("ops", "mcp.remote_disconnect", `{"agent_id": "nova", "name": "team", "forget": true}`, "a person wrote", "duduclaw.cue:")
	install("graph", `"status":"installed"`)
	install("graph", "already")
	written, err := os.ReadFile(filepath.Join(s.Config, "console-graph.cue"))
	s.Check(err)
	s.Write("console-graph.cue", string(written)+"// Keep this one.\n")
	s.Want("ops", "mcp.remote_disconnect", `{"agent_id": "nova", "name": "graph", "forget": true}`, "a person wrote", "console-graph.cue:")
	s.Write("console-graph.cue", strings.ReplaceAll(string(written), "\n", "\r\n"))
	s.Want("ops", "mcp.remote_disconnect", `{"agent_id": "nova", "name": "graph", "forget": true}`, `"status":"disconnected"`)

	s.SetConfig(consoleConfig + `
servers: vault: url: "https://vault.example.com/mcp"
tests: "nova cannot open the vault": {agent: "nova", tool: "vault.open", expect: "block"}
console: write_config: false`)
	s.Want("ops", "mcp.remote_connect", `{"agent_id": "nova", "name": "vault", "auth": "oauth"}`, "nothing was written", "nova cannot open the vault")
	install("graph", `"status":"needs_commit"`, `preset: \"memory\"`)
	if files := consoleFiles(s); files != "" {
		t.Errorf("the config has %q", files)
	}
}

func TestConsoleShowsWhatItCannotWrite(t *testing.T) {
	s := consoleScene(t, "")
	s.Check(os.Chmod(s.Config, 0o555))
	t.Cleanup(func() { s.Check(os.Chmod(s.Config, 0o755)) })
	if os.WriteFile(filepath.Join(s.Config, "probe"), nil, 0o644) == nil {
		t.Skip("this user can write anywhere")
	}
	admin := s.SignIn("ops")
	_, page := admin.Post("/do/mcp.import.install", url.Values{"agent_id": {"nova"}, "source": {"com.example/notes"}, "text:env.NOTES_KEY": {"notes-key-5e2b"}})
	consoleHas(t, page, "Commit this as <code>console-notes.cue", "duduclaw secret set notes_key", "@example/notes@1.4.0")
	s.Want("ops", "mcp.import.install", `{"agent_id": "nova", "source": "memory"}`, `"status":"needs_commit"`)
}

func TestConsoleDoesNotGetAroundAHold(t *testing.T) {
	s := consoleScene(t, `agents: nova: workspace: ".."`)
	s.Want("ops", "mcp.import.install", `{"agent_id": "nova", "source": "memory"}`, `"status":"needs_apply"`)
	_, page := s.SignIn("ops").Get("/overview")
	consoleHas(t, page, "A change is held", "memory")
}

func TestConsoleSessionOutlastsServeButNotItsKey(t *testing.T) {
	s := consoleScene(t, "")
	manager := s.SignIn("oncall")
	status := func() int { status, _ := manager.Get("/approvals"); return status }
	s.Serve.Stop()
	awaitOutput(s.Rig, s.Start("serve", "--bind", strings.TrimPrefix(s.URL, "http://")), "listening")
	if got := status(); got != http.StatusOK {
		t.Fatalf("after a restart: status %d", got)
	}
	s.SetKeys(`ops: role: "admin"`)
	rig.Eventually(t, "the session ends", func() bool { return status() == http.StatusUnauthorized })
}

func TestConsoleSubscribes(t *testing.T) {
	events := eventserver.New(t.Context(), eventserver.Options{Modes: []string{"webhook"}})
	tracker := httptest.NewServer(events)
	t.Cleanup(tracker.Close)
	s := consoleScene(t, "")
	s.Write("gateway.cue", fmt.Sprintf("package acme\ngateway: public_base_url: %q\n", s.URL))
	s.Want("ops", "mcp.remote_connect", `{"agent_id": "nova", "name": "tracker", "url": "`+tracker.URL+`/mcp", "auth": "bearer", "bearer": "5f2c9e7a1b3d4860"}`, `"status":"connected"`)
	s.Want("ops", "mcp.events_discover", `{"agent_id": "nova", "server": "tracker"}`, eventserver.Event)
	admin := s.SignIn("ops")
	_, page := admin.Post("/do/mcp.events_subscribe", url.Values{
		"agent_id": {"nova"}, "server": {"tracker"}, "list:event_types": {eventserver.Event}, "json:arguments." + eventserver.Event: {`{"severity": "P1"}`},
	})
	consoleHas(t, page, "Subscribed", "P1")
	var listed string
	rig.Eventually(t, "it is ready", func() bool { listed = s.RPC("ops", "mcp.events_list", "{}"); return strings.Contains(listed, "Ready") })
	events.Emit(fmt.Sprintf(`{"title": %q}`, consoletest.Markup))
	rig.Eventually(t, "the page has the event", func() bool { _, page = admin.Get("/events"); return strings.Contains(page, "img id=") })
	if strings.Contains(page, "<img id=") || strings.Contains(listed, "whsec_") {
		t.Errorf("the data became markup, or the secret is listed:\n%s\n%s", page, listed)
	}
	id := "{" + regexp.MustCompile(`"id":"[^"]+"`).FindString(listed) + "}"
	s.Want("ops", "mcp.events_rotate", id, `"status":"rotated"`)
	s.Want("ops", "mcp.events_unsubscribe", id, `"status":"unsubscribed"`)
	rig.Eventually(t, "it is gone", func() bool { return strings.Contains(s.RPC("ops", "mcp.events_list", "{}"), `"subscriptions":[]`) })
}

// consolePages signs in by a link, and returns each page of the menu and those that they link to.
func consolePages(serve *gatewayRig) (pages []string) {
	origin, path, _ := strings.Cut(strings.TrimSpace(serve.Run("console")), "/login")
	operator := consoletest.NewVisitor(serve.Rig, origin)
	link, seen := regexp.MustCompile(`href="(?:/s/\w+/)?([a-z][a-z0-9/]*)"`), map[string]bool{}
	for paths := []string{"/login" + path}; len(paths) > 0; paths = paths[1:] {
		status, page := operator.Get(paths[0])
		if status != http.StatusOK {
			serve.T.Fatalf("%s: status %d\n%s", paths[0], status, page)
		}
		pages = append(pages, page)
		for _, found := range link.FindAllStringSubmatch(page, -1) {
			if !seen[found[1]] {
				seen[found[1]], paths = true, append(paths, "/"+found[1])
			}
		}
	}
	return pages
}
