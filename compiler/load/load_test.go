package load

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/schema/policy"
)

const (
	preamble = "package acme\nname: \"acme\"\n"
	granted  = "servers: fs: command: \"x\"\nagents: nova: servers: fs: {}\n"
)

func loadFiles(t *testing.T, files map[string]string, tags ...string) (*Result, error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my config é")
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return Load(t.Context(), Options{Dir: dir, Tags: tags})
}

func mustLoad(t *testing.T, files map[string]string, tags ...string) *Result {
	t.Helper()
	result, err := loadFiles(t, files, tags...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// expectDiagnostics checks that each diagnostic, in order, has the words of one want.
func expectDiagnostics(t *testing.T, files map[string]string, wants ...string) {
	t.Helper()
	result, err := loadFiles(t, files)
	got, _ := errors.AsType[Diagnostics](err)
	if err == nil {
		got = result.Warnings
	}
	matches := func(d Diagnostic, want string) bool {
		return !slices.ContainsFunc(strings.Split(want, " … "), func(part string) bool { return !strings.Contains(d.String(), part) }) &&
			(d.Severity == Warning) == strings.Contains(want, "warning")
	}
	if !slices.EqualFunc(got, wants, matches) {
		t.Errorf("got %v\n\nwant %q", got, wants)
	}
}

func TestDiagnostics(t *testing.T) {
	t.Parallel()
	rule := func(body string) string { return granted + "agents: nova: action_rules: r: " + body }
	for source, wants := range map[string][]string{
		`servers: a: {url: "https://a.example", hedaers: {}}`:    {`x.cue:3:40: servers.a.hedaers: … did you mean "headers"`},
		`servers: a: comand: "x"`:                                {`did you mean "command"`},
		`servers: a: {}`:                                         {"one of command, url and preset"},
		`servers: a: {command: "x", url: "https://a.example"}`:   {"keep one"},
		`servers: a: {url: "https://a.example", args: ["x"]}`:    {"only a server with a command takes args"},
		`servers: a: {command: "x", headers: A: "b"}`:            {"only a server with a url takes headers"},
		`servers: a: command: "npx -y @a/b"`:                     {"no shell splits"},
		`servers: a: preset: "toolbx"`:                           {`did you mean "toolbox"`},
		`servers: A__b: command: "x"`:                            {"must be a name"},
		`servers: a: {command: "x", args: [8080]}`:               {`x.cue:3:35: servers.a.args.0: … not a number`},
		`servers: a: {command: "x", env: K: secret: "k"}`:        {`there is no secret "k"`},
		`servers: a: {command: "x", env: K: "${K}"}`:             {"warning … expands no"},
		`servers: a: {command: "x", effects: "a.b": "send"}`:     {`warning … write "b"`},
		`servers: ` + strings.Repeat("n", 32) + `: command: "x"`: nil,
		`servers: ` + strings.Repeat("n", 33) + `: command: "x"`: {"warning … leaves 24 characters"},
		`servers: ` + strings.Repeat("n", 64) + `: command: "x"`: {"warning … leaves 0 characters"},
		`secrets: k: {env: "K", file: "k"}`:                      {"one source"},
		`recipients: a: "age1abc"`:                               {"damaged"},
		`recipients: a: "ssh-ed25519 AAAA…"`:                     {"warning … placeholder"},
		`secrets: k: env: "$K"`:                                  {"takes no $"},
		`secrets: k: "hunter2"`:                                  {`never holds a secret's value … "*******"`},
		`servers: a: {url: "https://a.example", auth: "oauth"}`:  {"not text; its fields are bearer and oauth"},
		`guardrails: tool: "*"`:                                  {"each rule needs a name"},
		`# servers`:                                              {"a comment starts with //"},
		`servers: a: command: "x" # local`:                       {"a comment starts with //"},
		granted + `agents: b: servers: fs: true`:                 {"write {} to grant"},
		`roles: {}`:                                              {"name it _roles"},
		`gateway: poll_floor: 5`:                                 {"a duration such as"},
		`guardrails: g: {tool: "*", verdict: "allow"}`:           {"only tightens"},

		rule(`{effect: "modify", verdict: "deny"}`):                                                 {`x.cue:5:51: … use "block"`},
		rule(`{effect: "modify", verdcit: "ask"}`):                                                  {`did you mean "verdict"`},
		rule(`{effect: "modify"}`):                                                                  {`"verdict" is missing`},
		rule(`{verdict: "ask"}`):                                                                    {"exactly one of tool and effect"},
		rule(`{tool: "fz.read", verdict: "ask"}`):                                                   {`there is no server "fz"`},
		rule(`{tool: "delete_*", verdict: "ask"}`):                                                  {`"*.delete_*"`},
		rule(`{tool: "fs__read", verdict: "ask"}`):                                                  {`here "fs.read"`},
		rule(`{tool: "mcp__fs", verdict: "ask"}`):                                                   {`"fs.*"`},
		rule(`{tool: "fs.(a|b)", verdict: "ask"}`):                                                  {"only wildcard"},
		rule(`{tool: "mcp__fs__*", verdict: "ask"}`):                                                nil,
		rule(`{tool: "f*", verdict: "ask"}`):                                                        nil,
		rule(`{tool: "*", verdict: block}`):                                                         {`write "block"`},
		rule(`{tool: "*", verdict: "ask", when: {any: []}}`):                                        {"cannot be empty"},
		rule(`{tool: "*", verdict: "ask", when: {all: [{field: "a", op: "matches", value: "("}]}}`): {"when.all.0: … missing closing )"},
		rule(`{tool: "b.x", verdict: "ask"}, servers: b: command: "x"`):                             {"warning … not granted"},
		rule(`{tool: "b.x", verdict: "ask"}, servers: b: preset: "toolbox"`):                        {"the toolbox has no tool", "warning … not granted"},

		granted + `agents: nova: action_rules: [{effect: "delete", verdict: "block"}]`: {`action_rules: {no_deleting: … by position`},
		granted + `agents: nova: servers: fs: args: ["x"]`:                             {"set args under servers.fs"},
		granted + `agents: nvoa: default_verdict: "block"`:                             {`no servers (did you mean "nova"?)`},
		`agents: nova: servers: [string]: {}`:                                          {"warning … no servers"},
		granted + `tests: t: {agent: "nov", tool: "fs.*", expect: "ask"}`:              {`did you mean "nova"`, "no *"},

		`servers: my-server: command: "x"`:                                                                           {`x.cue:3:10: … "my-server"`},
		`for tool in ["a"] {guardrails: g: {tool: tool, verdict: "block"}}`:                                          {"x.cue:3:42: … refers to itself"},
		`_R: verdict: *"ask" | string, for verdict in ["block"] {guardrails: g: _R & {tool: "*", verdict: verdict}}`: {"refers to itself"},
		`#V: "ask" | "block", guardrails: g: {tool: "*", verdict: #V & "x"}`:                                         {`"x" is not allowed here; use "ask" or "block"`},
		"guardrails: g: {tool: \"*\", verdict: \"ask\"}\nguardrails: g: verdict: \"block\"\nagnets: {}": {
			"x.cue:4: … never overrides … see also … x.cue:3:", `did you mean "agents"`,
		},
		"servers: a: command: string @tag(c)\nservers: b: command: 1 & 2": {"x.cue:3: … -t KEY=VALUE", "x.cue:4: … conflicting"},
		"#S: {command!: string}\nservers: a: #S":                          {"servers.a.command: … give it one value"},
		"_a: 1 & 2":                                                       {"x.cue:3: … conflicting"},
		`for i in [1, 2, 3] {servers: "s\(i)": {command: "x", evn: {}}}`:  {`did you mean "env"`},
		granted + `agents: b: servers: fs: servers.fs`:                    {"may be itself"},
	} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			expectDiagnostics(t, map[string]string{"x.cue": preamble + source}, wants...)
		})
	}
}

func TestCredentialsAreRefusedAndNeverShown(t *testing.T) {
	t.Parallel()
	const credential = "Zq81x7Lm2Vb94kTt0Pw5"
	for _, source := range []string{
		`servers: a: {url: "https://a.example", auth: bearer: "%s"}`,
		`servers: a: {url: "https://a.example", headers: "X-Api-Key": "%s", typo: 1}`,
		`servers: a: url: "https://a.example/?api_key=%s"`,
		`servers: a: {command: "x", env: GITHUB_TOKEN: "%s"}`,
		`servers: a: {command: "x", env: ANY: "ghp_%s"}`,
		`servers: a: {command: "x", args: ["--api-key", "%s"]}`,
		`servers: a: {command: "x", args: ["--token=%s"]}`,
		`servers: a: {command: "x", args: ["--header", "Authorization: Bearer %s"]}`,
		`servers: a: {command: "x", args: ["postgres://me:%s@db/x"]}`,
		`servers: a: {command: "x", env: "API_TOKEN": "%s" oops}`,
		"servers: a: {command: \"x\", env: API_TOKEN: \"%s\"}\nservers: a: env: API_TOKEN: \"other\"",
		`servers: a: {command: "x", env: ANY: "%s", typo: 1}`,
		`secrets: k: {env: "API_TOKEN", default: "%s"}`,
		`secrets: k: command: ["echo", "ghp_%s"]`,
		granted + `agents: nova: {runtime: "openai-compat", model: {name: "m", base_url: "https://m.example/?key=%s"}}`,
		`recipients: me: "AGE-SECRET-KEY-1%s"`,
		granted + `agents: nova: servers: fs: env: PASSWORD: "%s"`,
	} {
		source = fmt.Sprintf(source, credential)
		if _, err := loadFiles(t, map[string]string{"x.cue": preamble + source}); err == nil || strings.Contains(err.Error(), credential) {
			t.Errorf("%s\ngave %v", source, err)
		}
	}
	mustLoad(t, map[string]string{"x.cue": preamble + `secrets: k: {}
		servers: a: {command: "x", args: ["--token-file", "token.txt", "--no-token", "--verbose", "sk-learn-is-a-long-package-name"]
		env: {TOKEN_FILE: "a/b/token", MAX_TOKENS: "100000", USE_TOKEN: "false", API_KEY: {secret: "k", format: "Bearer {}"}}}`})
}

func TestNoFileIsSkippedInSilence(t *testing.T) {
	t.Parallel()
	const rule = "guardrails: g: {tool: \"*\", verdict: \"block\"}\n"
	for name, test := range map[string]struct{ content, want string }{
		"_x.cue":        {"package acme\n" + rule, `starts with "_"`},
		".x.cue":        {"package acme\n" + rule, `starts with "."`},
		"a_tool.cue":    {"package acme\n" + rule, "ends in _tool.cue"},
		"y.CUE":         {"package acme\n" + rule, "rename it"},
		"y.cue":         {"package other\n" + rule, "y.cue:1:9: this file is in package other"},
		"bare.cue":      {rule, "no package clause"},
		"empty.cue":     {"", "no package clause"},
		"rules/a/b.cue": {"package acme\n" + rule, "does not import"},
		"prod.cue":      {"@if(prod)\npackage acme\n" + rule, "warning … @if(prod)"},
		"old/x.cue":     {"@ignore()\npackage acme\n" + rule, "warning … @ignore()"},
	} {
		expectDiagnostics(t, map[string]string{"x.cue": preamble, name: test.content}, test.want)
	}
	result := mustLoad(t, map[string]string{"x.cue": preamble, "policy_test.cue": "package acme\n" + rule, "._x.cue": "\x00", ".git/x.cue": "?"})
	if len(result.Config.Guardrails) != 1 {
		t.Error("policy_test.cue was not loaded")
	}
}

func TestFilesAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	result := mustLoad(t, map[string]string{
		"cue.mod/module.cue": `module: "acme.example/agents", language: version: "v0.17.0"`,
		"roles/roles.cue":    "package roles\n#Reader: {default_verdict: \"block\", servers: fs: {}}",
		"x.cue": "\uFEFFpackage acme\r\nimport \"acme.example/agents/roles\"\r\nname: string @tag(name)\r\n" +
			"for n in [\"a\", \"b\"] {agents: (n): roles.#Reader}\r\n",
		"伺服器 list.cue": "package acme\nservers: fs: {command: \"./bin/fs\", args: [\"文件\"]}",
		"prod.cue":     "@if(prod)\npackage acme\n" + `guardrails: g: {tool: "*", when: {field: "p", op: "under", value: "~/a/../b"}, verdict: "ask"}`,
	}, "name=acme", "prod")
	user, _ := os.UserHomeDir()
	config, server := result.Config, result.Config.Servers["fs"]
	if config.Name != "acme" || config.Agents["b"].DefaultVerdict != policy.Block || server.Args[0].Text != "文件" ||
		server.Command != filepath.Join(result.Dir, "bin", "fs") || server.Cwd != result.Dir ||
		string(config.Guardrails["g"].When.Value) != fmt.Sprintf("%q", filepath.Join(user, "b")) {
		t.Errorf("got %+v", config)
	}
	want := Position{filepath.Join(result.Dir, "roles", "roles.cue"), 2, 11}
	if got := result.Position("agents", "a", "default_verdict"); got != want || !slices.Contains(result.Files, want.File) || len(result.Files) != 5 {
		t.Errorf("got %v in %q, want %v", got, result.Files, want)
	}
}

func TestABareCarriageReturnHidesNoRule(t *testing.T) {
	t.Parallel()
	rules := "package acme\n// never\rguardrails: g: {effect: \"delete\", verdict: \"block\"}\r"
	expectDiagnostics(t, map[string]string{"x.cue": preamble + granted, "y.cue": rules}, "y.cue … bare CR")
}

func TestLinkedFilesAndOverlay(t *testing.T) {
	t.Parallel()
	dir := mustLoad(t, map[string]string{"x.cue": preamble, "..data/y.cue": "package acme\n" + granted}).Dir
	if err := os.Symlink(filepath.Join("..data", "y.cue"), filepath.Join(dir, "y.cue")); err != nil {
		t.Skip(err)
	}
	result, err := Load(t.Context(), Options{Dir: dir, Overlay: map[string][]byte{"x.cue": nil, "z.cue": []byte("package acme\nname: \"new\"")}})
	if err != nil || result.Config.Name != "new" || len(result.Config.Agents) != 1 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestTheSchemaMayBeImported(t *testing.T) {
	t.Parallel()
	source := "package acme\nimport \"" + SchemaImport + "\"\nname: \"acme\"\n" + granted + "agents: [string]: schema.#Agent\n"
	if result := mustLoad(t, map[string]string{"x.cue": source}); len(result.Files) != 1 {
		t.Errorf("files: %q", result.Files)
	}
	expectDiagnostics(t, map[string]string{"x.cue": source + `agents: nova: default_verdict: "deny"`}, "x.cue:7:")
}

func TestEmbeddedDataIsAnInput(t *testing.T) {
	t.Parallel()
	result := mustLoad(t, map[string]string{
		"cue.mod/module.cue": `module: "a.example/a", language: version: "v0.17.0"`,
		"x.cue":              "@extern(embed)\n" + preamble + "servers: _ @embed(file=servers.json)",
		"servers.json":       `{"fs": {"command": "x"}}`,
	})
	if result.Config.Servers["fs"].Command != "x" || !slices.Contains(result.Files, filepath.Join(result.Dir, "servers.json")) {
		t.Errorf("got %+v from %q", result.Config, result.Files)
	}
}

func TestNoModuleIsFetched(t *testing.T) {
	t.Parallel()
	expectDiagnostics(t, map[string]string{
		"cue.mod/module.cue": `module: "a.example/a", language: version: "v0.17.0", deps: "b.example/b@v0": v: "v0.1.0"`,
		"x.cue":              "package acme\nimport \"b.example/b\"\nname: b.name",
	}, "fetches no CUE modules")
}

func TestADamagedLockIsNotNoLock(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{"": "damaged", "{}": "no version", `{"version": 2}`: "upgrade", "{\n<<<<<<< HEAD\n": "merge conflict"} {
		expectDiagnostics(t, map[string]string{"x.cue": preamble, "duduclaw.lock": content}, want)
	}
	const lock = "\uFEFF{\"version\": 1,\r\n\"servers\": {\"fs\": {\"read\": {\"digest\": \"d\"}}}}\r\n"
	expectDiagnostics(t, map[string]string{"duduclaw.lock": lock, "x.cue": preamble + granted + `guardrails: g: {tool: "fs.raed", verdict: "ask"}`},
		`warning … did you mean "read"`)
}

func TestLimits(t *testing.T) {
	t.Parallel()
	expectDiagnostics(t, map[string]string{"x.cue": preamble + strings.Repeat("\n", maxSourceSize)}, "limit of 32 MiB")
	expectDiagnostics(t, map[string]string{"x.cue": preamble + `servers: a: {command: "x", args: [` + strings.Repeat("1,", maxDiagnostics+1) + `]}`},
		append(slices.Repeat([]string{"not a number"}, maxDiagnostics), "there is more to report")...)
	stuck := func() *evaluation {
		<-t.Context().Done()
		return nil
	}
	for want, got := range map[string]*evaluation{"limit of 1ms": supervise(stuck, time.Millisecond, maxMemory), "MiB of memory": supervise(stuck, time.Hour, 1)} {
		if !strings.Contains(got.Diagnostics.Error(), want) {
			t.Errorf("got %v, want %s", got.Diagnostics, want)
		}
	}
}
