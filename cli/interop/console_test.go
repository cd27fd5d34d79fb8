//go:build interop

package interop

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/consoletest"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
)

// consoleRunsApart runs the test again in a network namespace that has only loopback, where there can be one.
func consoleRunsApart(t *testing.T) bool {
	if os.Getenv("CONSOLE_APART") != "" || exec.Command("unshare", "-rn", "ip", "link", "set", "lo", "up").Run() != nil {
		return false
	}
	cmd := exec.Command("unshare", "-rn", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env = []string{"CONSOLE_APART=1", "PATH=" + os.Getenv("PATH"), "SCREENSHOTS=" + os.Getenv("SCREENSHOTS")}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	return true
}

// A consoleTab is Chromium at a scene's console.
type consoleTab struct {
	*consoletest.Scene
	ctx context.Context
}

func openConsoleTab(t *testing.T, s *consoletest.Scene) consoleTab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.Env("HOME="+t.TempDir()), chromedp.DisableGPU, chromedp.WindowSize(1280, 800),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP console.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(t.Context(), 4*rig.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return consoleTab{s, ctx}
}

func (b consoleTab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	b.Check(chromedp.Do(b.ctx, steps...))
}

// value is empty while the page is changing.
func (b consoleTab) value(script string) string {
	value, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.readyState == 'complete' ? String("+script+") : ''"))
	return value
}

func (b consoleTab) shows(text string) {
	b.T.Helper()
	rig.Eventually(b.T, "the page shows "+text, func() bool { return strings.Contains(b.value("document.body.innerText"), text) })
}

// press goes to a link or button by its words, and presses Enter.
func (b consoleTab) press(words string) {
	b.T.Helper()
	rig.Eventually(b.T, "the keyboard reaches "+words, func() bool {
		return b.value(fmt.Sprintf(`(c => (c.focus(), !document.body.ariaBusy && c == document.activeElement))(
			[...document.querySelectorAll("main a, main button, .who button")].find(c => c.innerText.startsWith(%q)))`, words)) == "true"
	})
	b.do(chromedp.KeyEvent("\r"))
}

func (b consoleTab) fill(name, text string) {
	b.T.Helper()
	// For a moment after each answer, the page takes a submission for a double click.
	rig.Eventually(b.T, "the page takes input", func() bool { return b.value("!document.body.ariaBusy") == "true" })
	b.do(chromedp.SendKeys(chromedp.CSS(fmt.Sprintf("[name=%q]", name)), text))
}

// open goes to a bare address, from where the script leads on to the browser's session, if it has one.
func (b consoleTab) open(url string) {
	b.T.Helper()
	_ = chromedp.Do(b.ctx, chromedp.Navigate(url)) // leading on may cut the first load short
	rig.Eventually(b.T, "the browser settles", func() bool {
		return b.value(`!document.querySelector("[data-resume]") || !localStorage.getItem("session")`) == "true"
	})
}

// visit goes to a page of the session.
func (b consoleTab) visit(path string) {
	b.T.Helper()
	b.do(chromedp.Navigate(b.value(fmt.Sprintf("new URL(%q, document.baseURI)", path))))
}

func (b consoleTab) signIn(person, url string) {
	b.T.Helper()
	b.open(url)
	if b.value(`!!document.querySelector(".who")`) == "true" {
		b.press("Sign out")
		b.shows("One that the config gives a role")
		b.open(url)
	}
	b.fill("key", consoletest.Key(person)+"\r")
	b.shows("key:" + person)
}

// look checks the page wide and light, then narrow and dark. It keeps pictures in $SCREENSHOTS, if that is set.
func (b consoleTab) look(name string) {
	b.T.Helper()
	for _, view := range []struct {
		scheme string
		width  int64
	}{{"dark", 390}, {"light", 1280}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}})
		b.Check(err)
		b.do(chromedp.EmulateViewport(view.width, 720))
		if got := b.value(`[document.documentElement.scrollWidth <= innerWidth, !document.getElementById("injected"),
			[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].every(field => field.labels.length)]`); got != "true,true,true" {
			b.T.Errorf("%s, %d wide: it fits, text stays text, fields have labels: %s", name, view.width, got)
		}
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			b.Check(err)
			b.Check(os.WriteFile(filepath.Join(dir, name+"-"+view.scheme+".png"), picture, 0o644))
		}
	}
}

func (b consoleTab) tour(prefix string, paths ...string) {
	b.T.Helper()
	for _, path := range paths {
		b.visit(path)
		name, _, _ := strings.Cut(strings.ReplaceAll(path, "/", "-"), "?")
		b.look(prefix + name)
	}
}

func TestConsoleInChromium(t *testing.T) {
	if consoleRunsApart(t) {
		return
	}
	provider := oauthtest.Start(t, oauthtest.Options{})
	events := eventserver.New(t.Context(), eventserver.Options{Modes: []string{"poll", "push"}})
	incidents := httptest.NewServer(events)
	t.Cleanup(incidents.Close)
	b := openConsoleTab(t, consoletest.New(t, fmt.Sprintf(`
servers: {
	team: preset: "toolbox"
	files: {command: "testserver", trust_read_hints: true}
	pager: url: "%s/mcp"
	crm: {url: %q, auth: oauth: {}}
}
agents: nova: {
	servers: {team: {}, files: {}, pager: {}, crm: {}}
	action_rules: ask_first: {effect: "modify", verdict: "ask"}
}
agents: reviewer: {servers: {team: {}, files: {}}, default_verdict: "block", action_rules: reading: {effect: "read", verdict: "allow"}}
agents: scribe: {servers: {team: {}, files: {}}, action_rules: no_env: {tool: "files.getenv", verdict: "block"}}
guardrails: no_deleting: {effect: "delete", verdict: "block"}
channels: oncall: webhook: "%[1]s/nowhere"
automations: page: {when: {field: "data.severity", op: "eq", value: "P1"}, notify: {channel: "oncall", text: "{data.title}"}}
gateway: allowed_hosts: ["console.test"]`, incidents.URL, provider.URL)))

	b.open(b.URL + "/login")
	b.look("login")
	b.do(chromedp.Navigate(strings.TrimSpace(b.Run("console"))))
	b.shows("Applied revision")

	// Another server on the same host gets no cookie, and the console's bare address leads back to the session.
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "%d cookies", len(r.Cookies())) }))
	t.Cleanup(neighbour.Close)
	b.open(neighbour.URL + "/overview")
	b.shows("0 cookies")
	b.open(b.URL)
	b.shows("Applied revision")
	b.tour("empty-", "overview", "requests", "events", "work", "approvals")

	// A held call appears with no reload, and the keyboard releases it.
	note := filepath.Join(t.TempDir(), "note")
	call := b.Start("call", "nova", "files.write", fmt.Sprintf(`{"path": %q, "text": %q}`, note, consoletest.Markup))
	b.shows("nova wants to call files.write")
	b.look("approvals")
	b.press("Approve")
	b.shows("Nothing is waiting")
	<-call.Exited
	if written, _ := os.ReadFile(note); string(written) != consoletest.Markup {
		t.Fatalf("the approved call wrote %q", written)
	}

	// A card that ends elsewhere keeps its place.
	call = b.Start("call", "nova", "files.write", `{"path": "unwritten"}`)
	b.shows(" left")
	call.Stop()
	b.shows("Ended")
	b.shows("Nothing is waiting")

	// OAuth by redirect.
	b.tour("", "servers", "servers/connect")
	b.fill("agent_id", "nova")
	b.fill("name", "tracker")
	b.press("Connect")
	b.shows("give its url")
	b.fill("url", provider.URL+"\r")
	b.shows("Sign nova in to tracker")
	b.look("sign-in")
	b.press("Continue to")
	b.shows("nova is signed in to tracker")
	b.look("callback")
	b.press("Back to the console")
	b.shows("Disconnect")
	b.Run("call", "nova", "team.memory_search", `{"query": "anything"}`)
	b.Want("ops", "mcp.tools_refresh", `{"agent_id": "nova", "server": "tracker"}`, `"status":"listed"`)

	// OAuth by paste, from an address that no provider may redirect to.
	b.signIn("ops", strings.Replace(b.URL, "127.0.0.1", "console.test", 1)+"/servers")
	b.do(chromedp.Click(chromedp.CSS("#grant-nova-crm .primary")))
	b.shows("paste it below")
	b.look("paste")
	b.fill("url", provider.Approve(b.value(`document.getElementById("authorize").href`))+"\r")
	b.shows("Connected nova to crm")
	b.Want("ops", "mcp.tools_refresh", `{"agent_id": "nova", "server": "crm"}`, `"status":"listed"`)

	// A member's install, through both approvals.
	b.signIn("support", b.URL+"/registry")
	b.fill("q", "notes\r")
	b.shows("com.example/notes")
	b.look("registry")
	b.press("Request")
	b.shows("NOTES_KEY")
	b.look("install")
	b.fill("agent_id", "scribe")
	b.fill("text:env.NOTES_KEY", "notes-key-5e2b\r")
	b.shows("Request sent")
	b.signIn("oncall", b.URL+"/requests")
	b.look("requests")
	b.press("Approve")
	b.shows("Waits for an admin")
	b.signIn("ops", b.URL+"/requests")
	b.press("Approve and install")
	b.shows("Installed for scribe")
	b.look("installed")
	if entries, _ := os.ReadFile(filepath.Join(b.Home, "agents", "scribe", ".mcp.json")); !strings.Contains(string(entries), `"notes"`) {
		t.Errorf("the server is not applied:\n%s", entries)
	}

	// A subscription, its event, and the work that it starts.
	b.visit("events/subscribe?agent=nova&server=pager")
	b.do(chromedp.Click(chromedp.CSS("[type=checkbox]")))
	b.fill("json:arguments."+eventserver.Event, `{"severity": "P1"}`)
	b.look("subscribe")
	b.press("Subscribe")
	b.shows("Subscribed")
	b.press("Done")
	b.shows("Ready")
	events.Emit(fmt.Sprintf(`{"severity": "P1", "title": %q}`, consoletest.Markup))
	b.shows(`"severity"`)

	b.visit("tools?server=files")
	for _, agent := range []string{"reviewer", "scribe"} {
		b.press("List files for " + agent)
		rig.Eventually(t, "the tools are listed", func() bool { return b.value(`document.body.innerText.includes("List files for `+agent+`")`) == "false" })
	}
	b.shows(`guardrail "no_deleting"`)
	b.Write("broken.cue", "package acme\nagents: nova: default_verdict: \"deny\"\n")
	b.visit("overview")
	b.shows("The config is not applied")
	b.tour("", "overview", "tools?server=files", "events", "work", "work/1", "audit")
}
