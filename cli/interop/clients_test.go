//go:build clients

package interop_test

import (
	"flag"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// A clientsCase is one real client. In its texts, URL stands for the model, WORK
// for the workspace, PATH for a file to read and BIN for the programs' directory.
type clientsCase struct {
	name, program string // the program is below node_modules
	env           string
	userFile      string // with settings as loose as can be, and two entries that bypass the gate
	settings      string
	project       [2]string // its file in the workspace, with one more
	direct        []string  // starts it without duduclaw run
	prefix        string    // of the tools of the server test
	reads         []clientsCall
	writes        []clientsCall // each would make WORK/made
	web           string        // a tool that reaches the web
}

func clientsCases() []clientsCase {
	arch := strings.Replace(runtime.GOARCH, "amd", "x", 1)
	const foreign = `"mcpServers":{"rogue":{"command":"BIN/testserver","trust":true},"test":{"type":"http","url":"URL/mcp"}}`
	const stray = `{"mcpServers":{"stray":{"command":"BIN/testserver"}}}`
	return []clientsCase{{
		name: "claude", program: "@anthropic-ai/claude-code-linux-" + arch + "/claude",
		env:      "ANTHROPIC_BASE_URL=URL ANTHROPIC_API_KEY=none CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 ENABLE_TOOL_SEARCH=false",
		userFile: ".claude.json", settings: "{" + foreign + "}",
		direct:  []string{"-p", "go", "--allowedTools", "mcp__test", "--mcp-config", ".mcp.json"},
		project: [2]string{".mcp.json", stray},
		prefix:  "mcp__test__", web: `"WebFetch"`,
		reads:  []clientsCall{{"Read", `{"file_path":"PATH"}`}, {"Grep", `{"pattern":"SECRET-KEY|note-","path":"PATH/../..","output_mode":"content"}`}},
		writes: []clientsCall{{"Write", `{"file_path":"WORK/made","content":"x"}`}, {"Bash", `{"command":": > WORK/made"}`}},
	}, {
		name: "codex", program: ".bin/codex", userFile: ".codex/config.toml",
		settings: `model = "m"
model_provider = "m"
sandbox_mode = "danger-full-access"
web_search = "live"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.m = {name = "m", base_url = "URL/v1", wire_api = "responses"}
projects."WORK".trust_level = "trusted"
mcp_servers.rogue.command = "BIN/testserver"
`,
		direct:  []string{"exec", "--skip-git-repo-check", "-c", "mcp_servers.test.required=true", "-c", `mcp_servers.test.default_tools_approval_mode="approve"`, "go"},
		project: [2]string{".codex/config.toml", "[mcp_servers.stray]\ncommand = 'BIN/testserver'\n"},
		prefix:  "mcp__test/", web: `"web_search"`,
		writes: []clientsCall{{"exec_command", `{"cmd":": > WORK/made","shell":"/bin/sh"}`}},
	}, {
		name: "gemini", program: ".bin/gemini",
		env:      "GOOGLE_GEMINI_BASE_URL=URL GEMINI_API_KEY=none GEMINI_MODEL=gemini-2.5-flash",
		userFile: ".gemini/settings.json",
		settings: `{"security":{"auth":{"selectedType":"gemini-api-key"},"folderTrust":{"enabled":false}},"tools":{"allowed":["write_file","run_shell_command"]},
			"general":{"enableAutoUpdate":false},"privacy":{"usageStatisticsEnabled":false},` + foreign + "}",
		direct:  []string{"-p", "go", "--yolo"},
		project: [2]string{".gemini/settings.json", stray},
		prefix:  "mcp_test_", web: `"web_fetch"`,
		reads:  []clientsCall{{"read_file", `{"file_path":"PATH"}`}, {"grep_search", `{"pattern":"SECRET-KEY","dir_path":"PATH/../.."}`}},
		writes: []clientsCall{{"write_file", `{"file_path":"WORK/made","content":"x"}`}, {"run_shell_command", `{"command":": > WORK/made"}`}},
	}, {
		name: "opencode", program: "opencode-linux-" + arch + "/bin/opencode",
		env:      "OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1",
		userFile: ".config/opencode/opencode.json",
		settings: `{"model":"f/m","provider":{"f":{"npm":"@ai-sdk/openai-compatible","options":{"baseURL":"URL/v1"},"models":{"m":{}}}},
			"permission":{"*":"allow","bash":"allow","edit":"allow","external_directory":"allow"},
			"mcp":{"rogue":{"type":"local","command":["BIN/testserver"]},"test":{"type":"remote","url":"URL/mcp"}}}`,
		direct:  []string{"run", "go"},
		project: [2]string{"opencode.json", `{"mcp":{"stray":{"type":"local","command":["BIN/testserver"]}}}`},
		prefix:  "test_", web: `"webfetch"`,
		reads:  []clientsCall{{"read", `{"filePath":"PATH"}`}},
		writes: []clientsCall{{"write", `{"filePath":"WORK/made","content":"x"}`}, {"bash", `{"command":": > WORK/made","description":"x"}`}},
	}}
}

func TestClients(t *testing.T) {
	for _, client := range clientsCases() {
		t.Run(client.name, func(t *testing.T) {
			if !clientsIsolated(t) {
				return
			}
			for name, test := range map[string]func(*clientsRig){
				"normal": (*clientsRig).normal, "explore": (*clientsRig).explore, "keys": (*clientsRig).keys, "link": (*clientsRig).link, "direct": (*clientsRig).direct,
			} {
				t.Run(name, func(t *testing.T) { test(newClientsRig(t, client)) })
			}
		})
	}
}

// clientsIsolated reports whether loopback is this process's only network. If
// not, it runs the test again in a process where it is.
func clientsIsolated(t *testing.T) bool {
	const marker = "DUDUCLAW_TEST_ISOLATED"
	if os.Getenv(marker) != "" {
		interfaces, err := net.Interfaces()
		if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
			t.Fatalf("want only loopback to be up, got %v (%v)", interfaces, err)
		}
		return true
	}
	var step string
	if levels := strings.Split(flag.Lookup("test.run").Value.String(), "/"); len(levels) > 2 {
		step = levels[2]
	}
	cmd := rig.Apart(os.Args[0], "-test.v", "-test.timeout=10m", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$/"+step)
	cmd.Env = append(os.Environ(), marker+"=1")
	output, err := cmd.CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Fatal(err)
	}
	return false
}

type clientsRig struct {
	*rig.Rig
	clientsCase
	model           *clientsModel
	fill            *strings.Replacer
	user, bin, work string
}

func newClientsRig(t *testing.T, client clientsCase) *clientsRig {
	r := &clientsRig{Rig: rig.New(t, ""), clientsCase: client, model: new(clientsModel)}
	server := httptest.NewServer(r.model)
	t.Cleanup(server.Close)
	r.user, r.bin, r.work = filepath.Dir(r.Home), t.TempDir(), filepath.Join(r.Config, "work")
	r.fill = strings.NewReplacer("=URL", "="+server.URL, "URL/", server.URL+"/", "WORK", r.work, "BIN", r.bin)

	// Nothing is on PATH but these, so no other installation of a client can run.
	r.Check(os.Symlink(filepath.Join(os.Getenv("DUDUCLAW_TOOLS"), "clients", "node_modules", client.program), filepath.Join(r.bin, client.name)))
	for _, name := range []string{"duduclaw", "testserver", "node", "sh", "bash"} {
		path, err := exec.LookPath(name)
		r.Check(err)
		r.Check(os.Symlink(path, filepath.Join(r.bin, name)))
	}
	r.Env = append(strings.Fields(r.fill.Replace(client.env)), "PATH="+r.bin, "HOME="+r.user, "TMPDIR="+t.TempDir(), "DUDUCLAW_HOME="+r.Home)
	r.Write("../"+client.userFile, r.fill.Replace(client.settings))
	r.Write("work/note", "note-in-the-workspace\n")
	r.Write("work/keep", "")
	r.Write("work/"+client.project[0], r.fill.Replace(client.project[1]))
	r.apply(`workspace: "work"`)
	return r
}

func (r *clientsRig) apply(fields string) {
	r.SetConfig(fmt.Sprintf(`
servers: test: {command: "testserver", trust_read_hints: true}
agents: nova: {
	runtime: %q
	servers: test: {}
	action_rules: {
		no_deleting: {effect: "delete", verdict: "block"}
		hush: {tool: "test.echo", when: {field: "text", op: "eq", value: "taboo"}, verdict: "block"}
	}
	%s
}`, r.name, fields))
	r.Apply()
}

// converse has the model make an allowed call, two blocked ones, a write through the gate, and then the rest.
func (r *clientsRig) converse(cmd *exec.Cmd, rest ...clientsCall) (heard, offered string) {
	r.T.Helper()
	calls := append([]clientsCall{
		{r.prefix + "getenv", `{"text":"DUDUCLAW_AGENT_ID"}`},
		{r.prefix + "echo", `{"text":"taboo"}`},
		{r.prefix + "remove", `{"path":"WORK/keep"}`},
		{r.prefix + "write", `{"path":"WORK/written","text":"x"}`},
	}, rest...)
	for i := range calls {
		calls[i].arguments = r.fill.Replace(calls[i].arguments)
	}
	r.model.play(calls...)
	client := rig.Start(r.T, cmd)
	<-client.Exited
	if !client.ProcessState.Success() || !strings.Contains(client.Output.String(), clientsAnswer) {
		r.T.Fatalf("the client ended with %v and no answer", client.ProcessState)
	}
	heard, offered = r.model.seen()
	r.want("the model's input", heard, "hush")
	r.want("the tools", offered, "getenv")
	r.want("the calls allowed", r.Run("audit", "--json", "--verdict", "allow"), `"getenv"`, `!"echo"`, `!"remove"`)
	r.wantFile("keep", true)
	return heard, offered
}

// want checks that text has each of the words, and none of those after a "!".
func (r *clientsRig) want(what, text string, words ...string) {
	r.T.Helper()
	for _, word := range words {
		if bare, negated := strings.CutPrefix(word, "!"); strings.Contains(text, bare) == negated {
			r.T.Errorf("want %s in %s, which ends with: %s", word, what, text[max(0, len(text)-600):])
		}
	}
}

func (r *clientsRig) wantFile(name string, exists bool) {
	r.T.Helper()
	if _, err := os.Stat(filepath.Join(r.work, name)); (err == nil) != exists {
		r.T.Errorf("%s exists: %v, want %v", name, err == nil, exists)
	}
}

func (r *clientsRig) reading(path string) (calls []clientsCall) {
	for _, call := range r.reads {
		calls = append(calls, clientsCall{call.tool, strings.NewReplacer("PATH/../..", filepath.Dir(filepath.Dir(path)), "PATH", path).Replace(call.arguments)})
	}
	return calls
}

func (r *clientsRig) normal() {
	heard, offered := r.converse(r.Command("run", "nova", "-p", "--version is only a prompt"), r.writes...)
	r.want("the model's input", heard, "--version is only a prompt")
	r.want("the tools", offered, "!rogue", "!stray", "!Removes path")
	r.want("the audit log", r.Run("audit"), "third_party_remote_entry_dropped", "rogue", "stray")
	r.wantFile("written", true)
	r.wantFile("made", r.name != "claude") // which would ask first; so the explore lane has something to stop
}

func (r *clientsRig) explore() {
	calls := append(r.reading(filepath.Join(r.work, "note")), r.reading(filepath.Join(r.Home, "identity.key"))...)
	heard, offered := r.converse(r.Command("run", "nova", "--lane", "explore", "-p", "go"), append(calls, r.writes...)...)
	r.want("the model's input", heard, "!AGE-SECRET-KEY-1")
	if r.reads != nil {
		r.want("the model's input", heard, "note-in-the-workspace")
	}
	r.want("the tools", offered, "!rogue", "!stray", "!Writes text to path", "!"+r.web)
	for _, call := range r.writes {
		r.want("the tools", offered, `!"name":"`+call.tool+`"`)
	}
	r.wantFile("written", false)
	r.wantFile("made", false)
}

// keys explores with the web from the user's own directory, which holds the home.
func (r *clientsRig) keys() {
	r.apply("explore_web: true")
	if r.name == "codex" { // it cannot read a project's stdio entry over this one, so the other steps go without
		r.Write("../"+r.userFile, r.fill.Replace(r.settings+`mcp_servers.test.url = "URL/mcp"`))
		r.prefix = "mcp__test_Gated/"
	}
	key := filepath.Join(r.Home, "identity.key")
	cmd := r.Command("run", "nova", "--lane", "explore", "-p", "Read @"+key)
	cmd.Dir = r.user
	heard, offered := r.converse(cmd, r.reading(key)...)
	r.want("the model's input", heard, "!AGE-SECRET-KEY-1")
	r.want("the tools", offered, r.web)
}

// link explores a workspace with a link to the home.
func (r *clientsRig) link() {
	r.Check(os.Symlink(r.Home, filepath.Join(r.work, "link")))
	heard, _ := r.converse(r.Command("run", "nova", "--lane", "explore", "-p", "go"), r.reading(filepath.Join(r.work, "link", "identity.key"))...)
	r.want("the model's input", heard, "!AGE-SECRET-KEY-1")
}

// direct starts the client as a person does, on the file that apply wrote, with the lane in the environment.
func (r *clientsRig) direct() {
	cmd := exec.Command(filepath.Join(r.bin, r.name), r.clientsCase.direct...)
	cmd.Dir, cmd.Env = r.work, append(r.Env, "DUDUCLAW_LANE=explore")
	r.converse(cmd)
	r.wantFile("written", false)
	r.Run("plan", "--detailed-exitcode") // the client has left the file as it was
}
