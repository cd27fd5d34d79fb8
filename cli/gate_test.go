package cli_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const refused = -32003

// gateConfig grants nova the test server, which lists two tools a page, under those rules.
func gateConfig(rules string) string {
	return `
servers: up: {command: "testserver", args: ["-page-size", "2"], trust_read_hints: true}
agents: nova: {servers: up: {}, action_rules: {` + rules + `}}
`
}

func pathArgument(path string) string { return fmt.Sprintf(`{"path":%q,"text":"new"}`, path) }

func wantExists(t *testing.T, path string, want bool) {
	t.Helper()
	if _, err := os.Stat(path); (err == nil) != want {
		t.Errorf("%s should exist: %v; stat says %v", path, want, err)
	}
}

func TestGateJudgesAToolThatWasNeverListed(t *testing.T) {
	t.Parallel()
	r, c := openProxy(t, gateConfig(`keep: {effect: "delete", verdict: "block"}`))
	victim := filepath.Join(r.Config, "duduclaw.cue")
	c.wantError(c.startCall("remove", pathArgument(victim)), refused, `rule "keep"`)
	c.wantError(c.startCall("Remove", pathArgument(victim)), refused, `could take it for "remove"`)
	c.wantError(c.startCall("ghost", "{}"), refused, `rule "keep"`)
	c.wantError(c.request("Tools/Call", `{"name":"remove"}`), refused, "could take the method")
	c.wantError(c.request("events/list", `{}`), refused, "declared in the config")
	c.send(`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"remove","arguments":` + pathArgument(victim) + `}}`)
	c.wantText(c.startCall("echo", `{"text":"hi"}`), "hi")
	c.wantTools("{}", "echo getenv pid sleep write")
	wantExists(t, victim, true)

	log := r.Run("audit", "--json")
	if !strings.Contains(log, "third_party_tool_refused") || !strings.Contains(log, "third_party_tool_called") || strings.Contains(log, victim) {
		t.Errorf("the audit log is:\n%s", log)
	}
}

func TestGateAuditsAMessageThatCouldBeReadTwoWays(t *testing.T) {
	t.Parallel()
	r, c := openProxy(t, gateConfig(""))
	c.wantError(c.request("tools/call", `{"name":"echo","Name":"remove"}`), refused, "only by case")
	if log := r.Run("audit", "--json"); !strings.Contains(log, "ambiguous") {
		t.Errorf("the audit log is:\n%s", log)
	}
}

func TestGateJudgesArguments(t *testing.T) {
	t.Parallel()
	open := t.TempDir()
	r, c := openProxy(t, gateConfig(fmt.Sprintf(`
		none: {tool: "up.*", verdict: "block"}
		drafts: {tool: "up.write", when: {field: "path", op: "under", value: %q}, verdict: "allow"}`, open)))
	c.wantTools("{}", "write")
	c.wantText(c.startCall("write", pathArgument(open+"/a")), "written")
	outside := filepath.Join(r.Config, "a")
	c.wantError(c.startCall("write", pathArgument(open+"/../../../../../.."+outside)), refused, `rule "none"`)
	c.wantError(c.startCall("write", fmt.Sprintf(`{"path":%q,"PATH":%q}`, open+"/a", outside)), refused, `rule "none"`)
	c.wantError(c.startCall("write", fmt.Sprintf(`{"path":%q,"path":%q}`, open+"/a", outside)), refused, "repeated name")
	wantExists(t, outside, false)

	c.wantError(c.request("resources/read", `{"uri":"test://note"}`), refused, `rule "none"`)
	c.wantError(c.request("prompts/list", `{}`), refused, `rule "none"`)
	c.wantError(c.request("vendor/anything", `{}`), refused, `rule "none"`)
}

func TestGateLanes(t *testing.T) {
	t.Parallel()
	r, c := openProxy(t, gateConfig(""), "--lane", "explore")
	c.wantTools("{}", "echo getenv pid sleep")
	c.wantError(c.startCall("write", "{}"), refused, "explore lane")
	c.wantError(c.request("vendor/anything", `{}`), refused, "explore lane")
	if reply := c.await(c.request("resources/read", `{"uri":"test://note"}`)); !strings.Contains(string(reply), "a note") {
		t.Errorf("reading a resource gave %s", reply)
	}

	r.Env = append(r.Env, "DUDUCLAW_LANE=explore")
	startProxy(t, r, "--lane", "normal").initialize().wantTools("{}", "echo getenv pid sleep")

	r.Env = append(r.Env, "DUDUCLAW_LANE=exploer")
	c = startProxy(t, r).initialize()
	c.wantError(c.startCall("echo", "{}"), refused, `"exploer" is not a lane`)

	r.Env = append(r.Env, "DUDUCLAW_AGENT_ID=other")
	if result := r.Try("", "mcp-proxy", "--agent", "nova", "--server", "up"); result.Status != 1 || !strings.Contains(result.Stderr, "cannot act as") {
		t.Errorf("another agent's process got %+v", result)
	}
}

func TestGateFollowsApply(t *testing.T) {
	t.Parallel()
	r, legacy := openProxy(t, gateConfig(""))
	modern := startProxy(t, r)
	listen := modern.request("subscriptions/listen", `{"notifications":{"toolsListChanged":true},`+modernMeta+`}`)
	modern.awaitMember("method", `"notifications/subscriptions/acknowledged"`)
	pid := legacy.text(legacy.startCall("pid", "{}"))

	r.SetConfig(gateConfig(`quiet: {tool: "up.echo", verdict: "block"}`))
	r.Apply()
	legacy.wantError(legacy.startCall("echo", "{}"), refused, `rule "quiet"`)
	legacy.awaitMember("method", `"notifications/tools/list_changed"`)
	legacy.wantText(legacy.startCall("pid", "{}"), pid)
	changed := modern.awaitMember("method", `"notifications/tools/list_changed"`)
	if got := rawjson.Get(changed, "params", "_meta", "io.modelcontextprotocol/subscriptionId"); string(got) != listen {
		t.Errorf("the change came as %s", changed)
	}
	result := modern.wantTools("{"+modernMeta+"}", "getenv pid remove sleep write")
	if rawjson.GetText(result, "cacheScope") != "private" || string(rawjson.Get(result, "ttlMs")) != "0" {
		t.Errorf("the list may be cached: %s", result)
	}

	r.SetConfig(gateConfig("") + `servers: up: env: COLOUR: "blue"`)
	r.Apply()
	legacy.wantText(legacy.startCall("getenv", `{"text":"COLOUR"}`), "blue")

	r.SetConfig(strings.ReplaceAll(gateConfig(""), "nova", "vega"))
	r.Apply()
	legacy.wantError(legacy.startCall("echo", "{}"), refused, `"nova" is not applied`)
}

func TestGateRefusesWhileItsFilesAreDamaged(t *testing.T) {
	t.Parallel()
	r, c := openProxy(t, gateConfig(""))
	for _, name := range []string{"policy.json", "secrets.age"} {
		r.Check(os.Truncate(filepath.Join(r.Home, "agents", "nova", name), 40))
		c.wantError(c.startCall("echo", "{}"), refused, name)
		r.Apply()
		c.wantText(c.startCall("echo", `{"text":"back"}`), "back")
	}
}

func pendingApproval(r *rig.Rig) string {
	r.T.Helper()
	var pending []struct{ ID string }
	rig.Eventually(r.T, "a call waits for approval", func() bool {
		r.JSON(&pending, "approvals", "list")
		return len(pending) == 1
	})
	return pending[0].ID
}

func TestGateHoldsACallForApproval(t *testing.T) {
	t.Parallel()
	const careful = `careful: {effect: "modify", verdict: "ask"}`
	r, c := openProxy(t, gateConfig(careful))
	path := filepath.Join(t.TempDir(), "a")

	held := c.request("tools/call", `{"name":"write","arguments":`+pathArgument(path)+`,"_meta":{"progressToken":"p"}}`)
	if progress := c.awaitMember("method", `"notifications/progress"`); strings.Contains(string(progress), "duduclaw") {
		t.Errorf("the model is told how to approve: %s", progress)
	}
	c.wantText(c.startCall("echo", `{"text":"meanwhile"}`), "meanwhile")
	wantExists(t, path, false)
	r.Run("approvals", "approve", pendingApproval(r))
	c.wantText(held, "written")
	r.Check(os.Remove(path))

	held = c.startCall("write", pathArgument(path)) // the approval was for once
	r.Run("approvals", "deny", pendingApproval(r))
	c.wantError(held, refused, "denied")

	held = c.startCall("write", pathArgument(path))
	id := pendingApproval(r)
	c.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + held + `}}`)
	rig.Eventually(t, "the request is withdrawn", func() bool { return !strings.Contains(r.Run("approvals", "list", "--json"), id) })

	held = c.startCall("write", pathArgument(path))
	id = pendingApproval(r)
	r.SetConfig(gateConfig(careful + `, no: {tool: "up.write", verdict: "block"}`))
	r.Apply()
	r.Run("approvals", "approve", id)
	c.wantError(held, refused, `rule "no"`)
	wantExists(t, path, false)
}

func TestGateRefusesAnAskWhenTheStoreIsBroken(t *testing.T) {
	t.Parallel()
	r, c := openProxy(t, gateConfig(`careful: {effect: "modify", verdict: "ask"}`))
	r.Check(os.WriteFile(filepath.Join(r.Home, "state.db"), []byte(strings.Repeat("not a database", 500)), 0o600))
	c.wantError(c.startCall("write", "{}"), refused, "unavailable")
	c.wantText(c.startCall("echo", `{"text":"on"}`), "on")
}

func TestGateRedacts(t *testing.T) {
	t.Parallel()
	const token = "canary-0123456789"
	r := rig.New(t, gateConfig("")+`
secrets: token: env: "TOKEN"
servers: up: env: {KEY: secret: "token", OWNER: "ann@example.com"}
agents: nova: redact: {profiles: email: {}, restore: "up.write": {}}
agents: atlas: servers: up: {}`)
	r.Env = append(r.Env, "TOKEN="+token)
	r.Apply()
	c := startProxy(t, r).initialize()

	c.wantText(c.startCall("getenv", `{"text":"TOKEN"}`), "") // only what is declared reaches the server
	c.wantText(c.startCall("getenv", `{"text":"DUDUCLAW_HOME"}`), "")
	secret, address := c.text(c.startCall("getenv", `{"text":"KEY"}`)), c.text(c.startCall("getenv", `{"text":"OWNER"}`))
	if !strings.HasPrefix(secret, "<REDACT:SECRET:") || !strings.HasPrefix(address, "<REDACT:EMAIL:") {
		t.Fatalf("the model got %q and %q", secret, address)
	}
	rig.WantText(t, r.Run("call", "nova", "up.getenv", `{"text":"KEY"}`), secret)
	rig.WantText(t, r.Run("call", "atlas", "up.getenv", `{"text":"KEY"}`), "<REDACT:SECRET:", "!"+secret)

	path := filepath.Join(t.TempDir(), "a")
	c = startProxy(t, r).initialize() // markers outlive a process
	c.wantError(c.startCall("echo", fmt.Sprintf(`{"text":%q}`, address)), refused, "does not get originals back")
	c.wantError(c.startCall("write", fmt.Sprintf(`{"path":%q,"text":%q}`, path, secret)), refused, "never restored")
	c.wantText(c.startCall("write", fmt.Sprintf(`{"path":%q,"text":%q}`, path, "to "+address)), "written")
	if written, _ := os.ReadFile(path); string(written) != "to ann@example.com" {
		t.Errorf("the tool got %q", written)
	}
}

func TestGateRedactsTheCredentialsOfAnEnvFile(t *testing.T) {
	t.Parallel()
	r := rig.New(t, gateConfig("")+`
servers: up: {env_file: ".env", env: SHOWN_KEY: "k", env: COMMIT: "0b7c1e5a9d3f4862b7c1e5a9d3f48620"}
servers: other: command: "testserver"
servers: crash: {command: "sh", args: ["-c", "echo bad key $API_TOKEN >&2"], env_file: ".env", env: servers.up.env}
agents: nova: servers: {other: {}, crash: {}}`)
	const settings = "DATA_DIR=/srv/data/projects/acme\nTITLE=The quarterly report\nAPI_URL=https://api.example.com/v1\n" +
		"PROJECT_ID=123e4567-e89b-12d3-a456-426614174000\nCOMMIT=0b7c1e5a9d3f4862b7c1e5a9d3f48620\nKEY_FILE=/etc/acme/signing.pem\n"
	r.Write(".env", settings+"API_TOKEN=canary-of-the-first-file\nDB=postgres://me:canary-password@db/app\nSHORT=postgres://me:canary@db/app\nSHOWN_KEY=outranked\n")
	r.Apply()
	c := startProxy(t, r).initialize()
	for _, name := range []string{"API_TOKEN", "DB", "SHORT"} {
		rig.WantText(t, c.text(c.startCall("getenv", `{"text":"`+name+`"}`)), "<REDACT:SECRET:", "!canary")
	}
	for line := range strings.Lines(settings + "SHOWN_KEY=k") {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		c.wantText(c.startCall("getenv", `{"text":"`+name+`"}`), value)
	}
	rig.WantText(t, r.Run("call", "nova", "other.echo", `{"text":"canary-password"}`), "<REDACT:SECRET:") // as one that reads files could
	crashed := r.Try("", "call", "nova", "crash.any")
	rig.WantText(t, crashed.Stdout+crashed.Stderr, "bad key [secret]", "!canary")

	// The file is read at each start, with no apply.
	r.Write(".env", "API_TOKEN=canary-of-the-second-file\n")
	pid, err := strconv.Atoi(c.text(c.startCall("pid", "{}")))
	r.Check(err)
	sleeping := c.startCall("sleep", `{"ms":60000}`)
	c.wantText(c.startCall("echo", `{"text":"sent"}`), "sent")
	server, err := os.FindProcess(pid)
	r.Check(errors.Join(err, server.Kill()))
	c.wantError(sleeping, wire.CodeInternal, "ended")
	restarted := c.text(c.startCall("getenv", `{"text":"API_TOKEN"}`))
	rig.WantText(t, restarted, "<REDACT:SECRET:", "!canary")
}

func TestGateRefusesWhatRestoringMakesAmbiguous(t *testing.T) {
	t.Parallel()
	_, c := openProxy(t, gateConfig(`keep: {tool: "up.remove", verdict: "block"}`)+`
agents: nova: redact: {keywords: word: "name", restore: "up.echo": {}}`)
	for _, word := range []string{"name", "Name"} {
		marker := c.text(c.startCall("echo", `{"text":"`+word+`"}`))
		c.wantError(c.request("tools/call", `{"name":"echo","`+marker+`":"remove","arguments":{}}`), refused, "read")
	}
}

func TestGateWithdrawsAHeldCallWhenItsClientLeaves(t *testing.T) {
	t.Parallel()
	r, c := openProxy(t, gateConfig(`careful: {effect: "modify", verdict: "ask"}`))
	path := filepath.Join(t.TempDir(), "a")
	held := c.startCall("write", pathArgument(path))
	id := pendingApproval(r)
	slow := c.startCall("sleep", `{"ms":2000}`)
	r.Check(c.stdin.Close())

	c.wantError(held, refused, "cut short")
	if len(c.unread) > 0 {
		t.Errorf("the call was still held when %s came", c.unread)
	}
	if result := r.Try("", "approvals", "approve", id); result.Status != 1 {
		t.Errorf("approving it gave %+v", result)
	}
	c.wantText(slow, "slept")
	wantExists(t, path, false)
}

func TestGateRefusesALookalikeThatAnEffectsPatternFits(t *testing.T) {
	t.Parallel()
	_, c := openProxy(t, gateConfig(`keep: {tool: "up.remove", verdict: "block"}`)+`servers: up: effects: "*": "modify"`)
	c.wantError(c.startCall("Remove", "{}"), refused, `could take it for "remove"`)
}

func TestGateRedactsASecretThatWasReplacedDuringTheCall(t *testing.T) {
	t.Parallel()
	r := rig.New(t, gateConfig("")+`
secrets: token: file: "token"
servers: up: env: KEY: secret: "token"`)
	r.Write("token", "the-first-secret")
	r.Apply()
	c := startProxy(t, r).initialize()
	c.wantText(c.startCall("echo", `{"text":"up"}`), "up")

	signal := filepath.Join(t.TempDir(), "go")
	slow := c.startCall("getenv", fmt.Sprintf(`{"text":"KEY","path":%q}`, signal))
	c.wantText(c.startCall("echo", `{"text":"sent"}`), "sent")
	r.Write("token", "the-second-secret")
	r.Apply()
	c.awaitMember("method", `"notifications/tools/list_changed"`)
	r.Check(os.WriteFile(signal, nil, 0o600))
	if got := c.text(slow); !strings.HasPrefix(got, "<REDACT:SECRET:") {
		t.Errorf("the model got %q", got)
	}
}
