package cli_test

import (
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
)

// canary is in the value of every secret of this test, and nowhere else.
const canary = "CaNaRy"

// A canaryRig looks for the canary in all that a command prints.
type canaryRig struct{ *rig.Rig }

func (r canaryRig) inspect(where, text string) {
	r.T.Helper()
	if i := strings.Index(text, canary); i >= 0 {
		r.T.Errorf("%s has a secret: …%s…", where, text[max(0, i-150):min(len(text), i+60)])
	}
}

// run takes success and failure alike, but not a mistaken command line, which would test nothing.
func (r canaryRig) run(line string) string {
	r.T.Helper()
	result := r.Try("", strings.Fields(line)...)
	if r.inspect(line, result.Stdout+result.Stderr); strings.Contains(result.Stderr, `--help"`) {
		r.T.Errorf("%s: %s", line, result.Stderr)
	}
	return result.Stdout + result.Stderr
}

func (r canaryRig) inspectFiles(dir string) {
	r.Check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path) // a temporary file may be gone
			r.inspect(path, string(data))
		}
		return nil
	}))
}

// tattletale is a server that fails with all that it was sent, in the way that the path asks for.
func tattletale(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	all := fmt.Sprint(r.URL, r.Header, string(body))
	switch {
	case strings.HasPrefix(r.URL.Path, "/redirect"):
		http.Redirect(w, r, "http://localhost:1"+r.URL.String(), http.StatusTemporaryRedirect)
	case strings.HasPrefix(r.URL.Path, "/rpc"):
		oauthtest.WriteJSON(w, http.StatusOK, oauthtest.Object{"jsonrpc": "2.0", "id": nil, "error": oauthtest.Object{"code": -32000, "message": all}})
	case strings.HasPrefix(r.URL.Path, "/cut"): // where a message is clipped, and escaped as JSON has it
		oauthtest.WriteJSON(w, http.StatusForbidden, oauthtest.Object{"a": strings.Repeat(".", 175) + r.Header.Get("X-Key")})
	case strings.HasPrefix(r.URL.Path, "/model"):
		oauthtest.WriteJSON(w, http.StatusBadRequest, oauthtest.Object{"error": fmt.Sprint(r.URL, r.Header)})
	case strings.HasPrefix(r.URL.Path, "/token"):
		_, password, _ := r.BasicAuth()
		password += " " + r.Header.Get("Authorization") + " "
		oauthtest.WriteJSON(w, http.StatusBadRequest, oauthtest.Object{"error": "invalid_client", "error_description": password + string(body)})
	default:
		http.Error(w, all, http.StatusInternalServerError)
	}
}

// TestNoSecretShows pushes a secret of each kind through features that work and servers that fail.
func TestNoSecretShows(t *testing.T) {
	t.Parallel()
	upstream := httptest.NewServer(http.HandlerFunc(tattletale))
	t.Cleanup(upstream.Close)
	provider := oauthtest.Start(t, oauthtest.Options{})
	provider.Override("/token", tattletale)
	issuer := oauthtest.Start(t, oauthtest.Options{Reply: oauthtest.Object{"access_token": canary + "-access-0123456789", "refresh_token": canary + "-refresh-0123456789"}})
	issuer.Override("/mcp", tattletale)
	outside := t.TempDir()
	metrics := rig.FreeAddress(t)

	r := canaryRig{rig.New(t, fmt.Sprintf(`
secrets: {
	sealed: {}
	from_env: env: "FROM_ENV"
	from_file: file: "%[3]s/file"
	from_command: command: ["cat", "%[3]s/command"]
	failing: command: ["sh", "-c", "cat %[3]s/command >&2; exit 1"]
	key: env: "KEY"
}
_remote: {auth: bearer: secret: "sealed", headers: "X-Key": secret: "from_file"}
servers: {
	local: {command: "testserver", env: KEY: secret: "from_env"}
	crashing: {command: "sh", args: ["-c", "echo $KEY; echo $KEY >&2; exit 1"], env: KEY: secret: "from_command"}
	stalled: {command: "testserver", env: KEY: secret: "failing"}
	for path in ["text", "rpc", "cut", "redirect"] {(path): {_remote, url: {secret: "from_command", format: "%[1]s/\(path)/{}?key={}"}}}
	down: {_remote, url: {secret: "from_env", format: "http://127.0.0.1:1/{}"}}
	signed: {url: %[2]q, auth: oauth: {grant: "client_credentials", client_id: "me", client_secret: secret: "from_file"}}
	posted: {url: %[2]q, auth: oauth: {grant: "client_credentials", client_id: "me", client_secret: secret: "from_file", client_auth: "client_secret_post"}}
	asserted: {url: %[2]q, auth: oauth: {grant: "client_credentials", client_id: "me", private_key: secret: "sealed"}}
	issued: {url: %[5]q, auth: oauth: {grant: "client_credentials", client_id: "me", client_secret: secret: "from_file"}}
	proxied: {url: "%[1]s/text", proxy: {secret: "sealed", format: "http://me:{}@127.0.0.1:1"}}
	team: preset: "toolbox"
}
let declared = servers
agents: nova: {
	servers: {for name, _ in declared {(name): {}}}
	subscriptions: {for name in ["rpc", "text", "crashing"] {(name): {server: name, event: "e", lane: "normal"}}}
	delegates_to: orion: {}
}
agents: orion: {
	runtime: "openai-compat"
	model: {name: "m", base_url: {secret: "from_command", format: "%[1]s/model/{}"}, api_key: secret: "from_file"}
	servers: crashing: {}
}
channels: {
	hook: webhook: {secret: "sealed", format: "%[1]s/text/{}"}
	gone: webhook: {secret: "sealed", format: "http://127.0.0.1:1/{}"}
}
keys: app: {secret: "key", agent: "nova"}
metrics: bind: %[4]q`, upstream.URL, provider.URL, outside, metrics, issuer.URL))}
	key := canary + "-key-0123456789abcdef"
	r.Env = append(r.Env, "FROM_ENV="+canary+"-env-0123456789", "KEY="+key)
	r.Check(os.WriteFile(filepath.Join(outside, "file"), []byte(canary+`-file+/="\&<%-0123456789`+"\n"), 0o600))
	r.Check(os.WriteFile(filepath.Join(outside, "command"), []byte(canary+"-command+=@|-0123456789\n"), 0o600))
	if result := r.Try(canary+"-sealed-0123456789", "secret", "set", "sealed"); result.Status != 0 {
		t.Fatalf("%+v", result)
	}

	for _, line := range []string{"validate", "plan --out saved.plan", "plan --json", "apply --auto-approve", "plan --format markdown"} {
		r.run(line)
	}
	serve := gatewayServe(r.Rig, "serve", "--bind", "127.0.0.1:0")
	if output := r.run(`call nova local.getenv {"text":"KEY"}`); !strings.Contains(output, "<REDACT:SECRET:") {
		t.Errorf("the server was not given its secret: %s", output)
	}
	fetch := func(response *http.Response) {
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		r.inspect(response.Request.URL.Path, fmt.Sprint(response.Header, string(body)))
	}
	for _, server := range []string{"crashing", "stalled", "text", "rpc", "cut", "redirect", "down", "signed", "posted", "asserted", "issued", "proxied"} {
		r.run("call nova " + server + ".tool")
		r.run("login --no-browser nova " + server)
		r.run("events discover nova " + server)
		fetch(serve.open(http.MethodPost, "/mcp/v1/call", key, gatewayCall(server+".tool", "{}"))) //nolint:bodyclose // by fetch
	}
	fetch(serve.open(http.MethodGet, "/mcp/v1/stream?api_key=wrong-"+key, "", "")) //nolint:bodyclose // by fetch
	r.run(`call nova team.send_to_agent {"agent_id":"orion","prompt":"hi"}`)
	awaitWork(r.Rig, "failed", 1)
	rig.WantText(t, r.run("login nova signed"), "invalid_client: [secret] Basic [secret]")
	for _, line := range []string{"run orion -p hi", "work show 1", "call nova text.tool", "call nova cut.tool", "login nova posted", "call nova issued.tool"} {
		if output := r.run(line); !strings.Contains(output, "[secret]") {
			t.Errorf("%s: no secret was quoted back, so this tests nothing:\n%s", line, output)
		}
	}
	for _, line := range []string{
		"work list --json", "work show 1 --json", "explain nova text.tool", "test", "approvals list",
		`call nova team.send_message {"channel":"hook","text":"hi"}`, `call nova team.send_message {"channel":"gone","text":"hi"}`,
		"call nova team.channel_status", "tools nova --refresh", "lock", "doctor", "doctor --json", "status", "status --json",
		"secret list", "secret rekey", "events subscriptions", "audit --limit 0", "state export " + filepath.Join(r.Config, "backup"),
	} {
		r.run(line)
	}
	response, err := http.Get("http://" + metrics + "/metrics") //nolint:bodyclose // by fetch
	r.Check(err)
	fetch(response)
	for _, page := range consolePages(serve) {
		r.inspect("the console", page)
	}

	commandLines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commandLines {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), "duduclaw") {
			r.inspect("a command line", string(line))
		}
	}
	r.inspectFiles(r.Home)
	serve.Stop()
	r.inspect("the log of serve", serve.Output.String())
	r.inspectFiles(filepath.Dir(r.Home))
}

func TestNoPartOfTheStoresURLShows(t *testing.T) {
	t.Parallel()
	const account = canary + "-user:" + canary + "-password@127.0.0.1"
	for url, want := range map[string]string{
		"postgres://" + account + ":1/" + canary:                       "cannot connect to PostgreSQL",
		"host=127.0.0.1 port=1 user=" + canary + " password=" + canary: "cannot connect to PostgreSQL",
		"postgres://" + account + ":port/%" + canary:                   "is not a PostgreSQL URL",
	} {
		r := canaryRig{rig.New(t, damageConfig+`secrets: db: env: "DB", store: postgres: secret: "db"`)}
		r.Env = append(r.Env, "DB="+url)
		r.run("plan --out saved.plan")
		r.run("apply --auto-approve saved.plan")
		serve := r.Start("serve", "--bind", "127.0.0.1:0")
		for _, line := range []string{
			"status", "doctor --json", "approvals list", "events list", "work list", "audit", "state export backup",
			"call nova up.write", `call nova team.memory_search {"query":"a"}`,
		} {
			rig.WantText(t, r.run(line), want)
		}
		awaitOutput(r.Rig, serve, want)
		serve.Stop()
		r.inspect("the log of serve", serve.Output.String())
		r.inspectFiles(filepath.Dir(r.Home))
	}
}
