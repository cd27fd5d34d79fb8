package importer

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

// transcript imports content as the file /app/NAME, and gives the CUE and the report on one line.
func transcript(name, content, scope string, base *schema.Config) (string, *fragment.Draft, error) {
	path := filepath.Join("/app", name)
	root, err := parseDocument(path, []byte(content))
	if err != nil {
		return "", nil, err
	}
	file, err := understand(root, Options{Path: path, Scope: scope})
	if err != nil {
		return "", nil, err
	}
	draft := fragment.NewDraft(base)
	report := file.Draft(draft, Target{Agent: "a", ConfigDir: "/app/config"})
	source, err := fragment.Render("p", "", &draft.Config)
	all := append([]string{string(source)}, report.Notes...)
	for _, outcome := range report.Servers {
		all = append(append(all, outcome.LeftOut), outcome.Notes...)
	}
	return strings.Join(strings.Fields(strings.Join(all, " ")), " "), draft, err
}

func sample(t *testing.T, prefix string) string {
	paths, _ := filepath.Glob(filepath.Join("testdata", prefix+"*"))
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimPrefix(string(data), "\ufeff")
}

func TestReadings(t *testing.T) {
	one := func(entry string) string { return `{"mcpServers": {"s": ` + entry + `}}` }
	for title, c := range map[string]struct {
		file, content, scope string
		want                 []string // with ! before what must not be there
	}{
		"variables": {".mcp.json", sample(t, "01"), "", []string{
			`url: {secret: "tickets_base", format: "{}/mcp/"}`, `{env: "TICKETS_BASE", default: "https://tickets.example.com", plain: true}`,
			`tickets_token: env: "TICKETS_TOKEN"`, `template: "${NOTES_DIR:-${HOME}/.fake-notes}"`, `"mysql://$USER@db`, `transport: "sse"`,
			`cwd: ".."`, `workspace: ".."`, `replaces: {dev: {}, notes: {}, "old-wiki": {}, tickets: {}}`,
		}},
		"oauth": {".mcp.json", sample(t, "02"), "", []string{
			`client_id: "0000000000.1111111110" scopes: ["chat:read", "chat:write"] redirect_uri: "http://localhost:3999/callback"`,
			`boards_home: {url: "https://boards.example.com/mcp", auth: oauth: {}}`, "headersHelper runs a command", "!intranet",
		}},
		"mcp-remote": {"claude_desktop_config.json", sample(t, "03"), "", []string{
			`"X-Origin": "https://app.example.com:8443"`, `ca_file: "/etc/fake/corp-ca.pem"`, `"logs.drop*"`, `"logs.*_admin"`, `"logs.Drop*"`,
			"is not https", `runtime: "claude-desktop" client_file: "../claude_desktop_config.json"`, "globalShortcut", "!npx", "!Bearer",
		}},
		"windows": {".mcp.json", sample(t, "05"), "", []string{`"C:\\Users\\Fake User\\Documents"`, `remote: {url:`, "damaged", `!command: "cmd`, "!npx.cmd"}},
		"docker":  {"claude_desktop_config.json", sample(t, "06"), "", []string{`"-e", "HUB_TOKEN", "--env=HUB_MODE=readonly"`, `"-e", "utf8"`, `env: "FORGE_HOST"`, "blank_token: {}", "no --rm"}},
		"vscode": {".vscode/mcp.json", sample(t, "07"), "", []string{
			`"https://forge.example.com/fake-org/mcp/"`, `bearer: secret: "forge_pat"`, `HUB_TOKEN: secret: "forge_pat"`, `env_file: "../.env" cwd: "../test/fake"`,
			`"Fake UI Tests": {}`, "!retired",
		}},
		"codex": {".codex/config.toml", sample(t, "09"), "", []string{
			`"${NOT_EXPANDED}"`, `{verdict: "block", tool: "browser.*"}`, `"browser.read"`, "!browser.click", `servers: {browser: {}, "fake-tracker": {}}`, "startup_timeout_sec",
		}},
		"user scope":    {".claude.json", sample(t, "11"), "", []string{`command: "uvx"`, "--scope", "!replaces"}},
		"project scope": {".claude.json", sample(t, "11"), "/home/fakeuser/app", []string{`"X-Api-Key": secret:`, "!uvx", "!replaces"}},
		"gemini": {".gemini/settings.json", `{"mcp": {"excluded": ["off"]}, "mcpServers": {"off": {"command": "x"},
			"s": {"httpUrl": "https://x.example/mcp", "headers": {"X-Key": "$KEY"}, "includeTools": ["a(x)", "b"], "excludeTools": ["b"], "trust": true},
			"old": {"url": "https://x.example/sse"}}}`, "", []string{`key: env: "KEY"`, `"s.a"`, `!"s.b"`, `servers: {old: {}, s: {}}`, `transport: "sse"`, "over: trust"}},
		"opencode": {"opencode.json", `{"tools": {"s_del*": false}, "permission": {"s_send": "ask", "bash": "deny"}, "mcp": {
			"s": {"type": "local", "command": ["bun", "x", "${A}"], "environment": {"T": "{file:~/.t}", "U": "{env:U}"}},
			"r": {"type": "remote", "url": "https://x.example/mcp", "oauth": false}}}`, "",
			[]string{`file: "~/.t"`, `u: env: "U"`, `"${A}"`, `"block", tool: "s.del*"`, `"ask", tool: "s.send"`, "!oauth", "!s.bash"}},
		"antigravity": {".agents/mcp_config.json", one(`{"serverUrl": "https://x.example/mcp", "disabledTools": ["rm"]}`), "", []string{`"antigravity"`, `"s.rm"`}},
		"cursor": {".cursor/mcp.json", one(`{"url": "https://x.example", "auth": {"CLIENT_ID": 12345678901234567890, "CLIENT_SECRET": "FAKE-1"}}`), "",
			[]string{`client_id: "12345678901234567890"`, `client_secret: secret:`}},
		"grok":        {".grok/config.toml", "[mcp_servers.s]\ncommand = '${HOME}/bin/s'\nargs = ['${A}:${B:-$}']", "", []string{`"~/bin/s"`, `template: "${A}:${B:-$$}"`}},
		"gemini team": {".gemini/settings.json", sample(t, "12"), "", []string{`"forge.delete_repo"`, `"forge.merge"`, `"allow", tool: "warehouse.query"`, "{forge: {}, pager: {}, search: {}, warehouse: {}}"}},
		"shells":      {".gemini/settings.json", sample(t, "13"), "", []string{`NOTES_TOKEN='{}' && npx -y fake-notes"`, `"-e", "DB_URL", "--env", "REGION", "img.example.com/db:1"`, `"X-Api-Key", {secret:`}},
		"exceptions":  {"opencode.jsonc", sample(t, "14"), "", []string{`"block", tool: "forge.*"`, "the exceptions for get_*", `"ask", tool: "mail.send"`, `"block", tool: "wiki.*"`}},
		"ask for all": {"opencode.json", sample(t, "15"), "", []string{`"ask", tool: "crm.*"`, `"ask", tool: "tunnel.*"`}},
		"build agent": {"opencode.json", sample(t, "16"), "", []string{`"block", tool: "db.drop*"`, `"ask", tool: "db.write"`}},
		"marketplace": {".cursor/mcp.json", sample(t, "17"), "", []string{`["-y", "fake-line", "--stdio"]`, `"calm-otter"`}},
		"json header": {".cursor/mcp.json", sample(t, "18"), "", []string{`Bearer {}\", \"Notion-Version`}},
		"grok filters": {".grok/config.toml", sample(t, "22"), "", []string{
			`servers: tracker: {}`, `"block", tool: "tracker.delete_issue"`, `"block", tool: "tracker.purge*"`, `"ask", tool: "tracker.close"`, "!Bash",
		}},
		"runners":       {".grok/config.toml", sample(t, "23"), "", []string{`"deno.drop"`, `"dlx.delete*"`, `format: "me:{}"`}},
		"dashed secret": {".mcp.json", one(`{"command": "x", "args": ["--token", "-abc", "stdio", "--no-auth", "-v"]}`), "", []string{`["--token", {secret: "s_token"}, "stdio", "--no-auth", "-v"]`}},
		"vague flags": {".mcp.json", one(`{"command": "npx", "args": ["-y", "-p", "tools", "db", "-p", "swordfish", "-t", "stdio"]}`), "",
			[]string{`["-y", "-p", "tools", "db", "-p", {secret: "s_p"}, "-t", "stdio"]`}},
		"docker's own flags": {".mcp.json", one(`{"command": "docker", "args": ["run", "-u", "node:node", "-t", "db", "-pswordfish"]}`), "",
			[]string{`"-u", "node:node", "-t", "db", {secret: "s_p", format: "-p{}"}`}},
		"a name that goes on with -p": {".mcp.json", one(`{"command": "x", "args": ["-profile", "${STAGE}-postgres"]}`), "", []string{`["-profile", {secret: "stage", format: "{}-postgres"}]`}},
		"a line as the command":       {".mcp.json", one(`{"command": "/bin/db --password swordfish"}`), "", []string{"seems to hold a credential", "with a credential in clear", "!swordfish"}},
		"left out, with nothing":      {".mcp.json", one(`{"url": "http://x.example", "headers": {"Authorization": "Bearer ${T}"}}`), "", []string{"stays in the client's file", "!in clear"}},
		"a space under cmd":           {".mcp.json", one(`{"command": "cmd", "args": ["/c", "C:\\Program Files\\s.exe"]}`), "", []string{`command: "C:\\Program Files\\s.exe"`}},
		"a line under cmd":            {".mcp.json", one(`{"command": "cmd", "args": ["/c", "npx -y s"]}`), "", []string{`command: "npx", args: ["-y", "s"]`}},
		"a type with spaces":          {".mcp.json", one(`{"type": " Streamable HTTP ", "url": "https://x.example"}`), "", []string{`url: "https://x.example"`}},
		"auth as text":                {".mcp.json", one(`{"url": "https://x.example", "auth": "FAKE-1"}`), "", []string{"not carried over: auth"}},
		"a long name":                 {".mcp.json", `{"` + strings.Repeat("n", 65) + `": {"command": "x"}}`, "", []string{"servers: " + strings.Repeat("n", 48) + ":"}},
		"empty allow-list":            {".mcp.json", one(`{"command": "x", "includeTools": []}`), "", []string{`"block", tool: "s.*"`}},
		"broken filter":               {".mcp.json", one(`{"command": "x", "disabledTools": {"rm": true}}`), "", []string{"disabledTools is not a list", "!command"}},
		"secrets anywhere": {".mcp.json", one(`{"command": "env", "args": ["A=FAKE-a1b", "x", "--api-key", "FAKE-b", "--token=FAKE-c", "pg://u:FAKE-d@h/db", "{\"apiKey\":\"FAKE-e\"}"],
			"env": {"TOKEN": "${TOKEN:-FAKE-f}", "JSON": "{\"Authorization\": \"Bearer ${T}\"}"}}`), "", []string{`command: "x"`, `format: "pg://u:{}@h/db"`, `format: "--token={}"`, "default of TOKEN"}},
		"secret in a URL":        {".mcp.json", one(`{"url": "https://x.example/s/FAKE-zap1/mcp"}`), "", []string{`format: "https://x.example/s/{}/mcp"`, "!oauth"}},
		"secret beside variable": {".mcp.json", one(`{"command": "x", "args": ["pg://u:FAKE-pw@${HOST}/db"]}`), "", []string{"beside a reference"}},
		"basic auth":             {".mcp.json", one(`{"url": "https://x.example", "headers": {"authorization": "Basic FAKE-1"}}`), "", []string{"not a bearer token", "with a credential in clear"}},
		"placeholder":            {".mcp.json", one(`{"command": "x", "env": {"API_KEY": "<your key>"}}`), "", []string{"s_api_key: {}"}},
		"proxy": {".mcp.json", one(`{"command": "npx", "args": ["mcp-remote", "https://x.example", "9696", "--enable-proxy", "--static-oauth-client-info", "{\"client_id\":\"c\",\"client_secret\":\"FAKE-s\"}"],
			"env": {"HTTPS_PROXY": "http://u:FAKE-p@proxy.example:3128"}}`), "", []string{`format: "http://u:{}@proxy.example:3128"`, "localhost:9696/oauth/callback"}},
		"pasted":             {".mcp.json", one(`{"command": " npx ", "args": ["mcp-remote", "https://x.example", "--header", "Authorization:Bearer\u00a0${T}"]}`), "", []string{`auth: bearer: secret: "t"`}},
		"ours":               {".mcp.json", one(`{"command": "/bin/duduclaw", "args": ["mcp-proxy", "--agent", "a"]}`), "", []string{"through duduclaw already", "!bypasses"}},
		"relative to no dir": {"claude_desktop_config.json", one(`{"command": "files", "args": ["."]}`), "", []string{"make the path absolute"}},
		"names that collide": {".mcp.json", `{"A.b": {"command": "x"}, "a-b": {"command": "y"}}`, "", []string{`"a-b": {command: "y"`, `"a-b-2": {command: "x"`}},
	} {
		got, _, err := transcript(c.file, c.content, c.scope, new(schema.Config))
		for _, want := range append(c.want, "!FAKE-") {
			if text, unwanted := strings.CutPrefix(want, "!"); err != nil || strings.Contains(got, text) == unwanted {
				t.Errorf("%s: want %s in\n%s %v", title, want, got, err)
			}
		}
	}
}

// FAKE- has the shape of a token itself, so this gives each credential a dull value.
func TestCredentialsAreFoundByTheirPlace(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join("testdata", "[0-9]*"))
	for _, path := range paths {
		name := filepath.Base(path)
		if got, _, err := transcript(name, strings.ReplaceAll(sample(t, name), "FAKE-", "dull1"), "", new(schema.Config)); err != nil || strings.Contains(got, "dull1") {
			t.Errorf("%s: %s %v", name, got, err)
		}
	}
}

func TestSealedValuesAreExact(t *testing.T) {
	for prefix, want := range map[string][2]string{"03": {"metrics_token", "FAKE-metrics-token"}, "06": {"hub_token", "FAKE-hub-token=="}} {
		if _, draft, err := transcript("claude_desktop_config.json", sample(t, prefix), "", new(schema.Config)); err != nil || draft.Values[want[0]] != want[1] {
			t.Errorf("got %v, %v; want %v", draft, err, want)
		}
	}
}

func TestErrorsQuoteNoValue(t *testing.T) {
	for _, c := range [][3]string{
		{"a.json", "{\n\"a\": FAKE-1}", "a.json: it is not valid JSON at line 2, column 6"},
		{"a.json", `{"mcpServers": {"s": {}, "s": {}}}`, "/mcpServers/s is given twice"},
		{"a.json", `["FAKE-1"]`, "does not hold a JSON object"},
		{"a.json", `{"theme": "FAKE-1"}`, "no MCP servers"},
		{"a.json", strings.Repeat("[", 1<<20), "objects and arrays"},
		{"a.json", `/*"*/` + strings.Repeat("[", 16<<20), "objects and arrays"},
		{"a.toml", "a = " + strings.Repeat("[", 16<<20), "objects and arrays"},
		{"a.toml", "a = FAKE-1", "a.toml: it is not valid TOML at line 1, column 5"},
	} {
		if _, _, err := transcript(c[0], c[1], "", new(schema.Config)); err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "FAKE-") {
			t.Errorf("got %v, want %s", err, c[2])
		}
	}
}

func TestAllowListDoesNotUndoTheAgentsRules(t *testing.T) {
	base := &schema.Config{Agents: map[string]schema.Agent{"a": {ActionRules: map[string]policy.Rule{"r": {Verdict: policy.Ask, Effect: policy.Modify}}}}}
	if got, _, err := transcript(".mcp.json", `{"s": {"command": "x", "includeTools": ["w"]}}`, "", base); !strings.Contains(got, `"ask", tool: "s.w"`) {
		t.Error(got, err)
	}
}

func TestAskingDoesNotUndoWhatTheAgentBlocks(t *testing.T) {
	base := &schema.Config{Agents: map[string]schema.Agent{"a": {ActionRules: map[string]policy.Rule{"r": {Verdict: policy.Block, Effect: policy.Delete}}}}}
	got, _, err := transcript("opencode.json", `{"permission": {"s_rm": "ask"}, "mcp": {"s": {"command": ["x"]}}}`, "", base)
	if !strings.Contains(got, `guardrails: s_ask_rm: {verdict: "ask", tool: "s.rm"}`) || strings.Contains(got, "action_rules") {
		t.Error(got, err)
	}
}

func TestRulesNeverWidenAccess(t *testing.T) {
	patterns := rapid.SliceOfN(rapid.StringMatching(`[ab*]{1,3}`), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		e := &entry{deny: patterns.Draw(t, "deny"), ask: patterns.Draw(t, "ask")}
		if rapid.Bool().Draw(t, "listed") {
			e.only = append([]string{}, patterns.Draw(t, "only")...)
		}
		verdicts := rapid.SampledFrom([]policy.Verdict{policy.Allow, policy.Allow, policy.Ask, policy.Block})
		own := policy.Policy{DefaultVerdict: verdicts.Draw(t, "default"), Servers: map[string]policy.Server{"s": {}}, Rules: map[string]policy.Rule{
			"effect":  {Verdict: verdicts.Draw(t, "verdict"), Effect: rapid.SampledFrom(policy.Effects()).Draw(t, "effect")},
			"pattern": {Verdict: verdicts.Draw(t, "verdict"), Tool: rapid.StringMatching(`\*\.?[ab*]{1,2}`).Draw(t, "pattern")},
		}}
		base := &schema.Config{Agents: map[string]schema.Agent{"a": {DefaultVerdict: own.DefaultVerdict, ActionRules: own.Rules}}}
		c := converter{entry: e, name: "s", draft: fragment.NewDraft(base), target: Target{Agent: "a"}}
		if c.refuseLeakyAllowList(); c.outcome.LeftOut != "" {
			return
		}
		c.rules()
		both := own
		both.Rules, both.Guardrails = maps.Clone(own.Rules), c.draft.Config.Guardrails
		maps.Copy(both.Rules, c.draft.Config.Agents["a"].ActionRules)
		before, errBefore := policy.Compile(own)
		after, errAfter := policy.Compile(both)
		if err := errors.Join(errBefore, errAfter); err != nil {
			t.Fatal(err)
		}
		tool := rapid.StringMatching(`[ab]{1,3}`).Draw(t, "tool")
		call := policy.Call{Server: "s", Tool: tool, Lane: policy.Normal, Hints: &policy.Hints{Destructive: rapid.Bool().Draw(t, "destructive")}}
		in := func(patterns []string) (found bool) {
			for _, pattern := range patterns {
				found = found || policy.Match(pattern, tool)
			}
			return found
		}
		want := policy.Allow
		if in(e.deny) || e.only != nil && !in(e.only) {
			want = policy.Block
		} else if in(e.ask) {
			want = policy.Ask
		}
		if was, got := before.Decide(call).Verdict, after.Decide(call).Verdict; want.StricterThan(got) || was.StricterThan(got) {
			t.Fatalf("%s was %s in the client and %s for the agent, and is %s", tool, want, was, got)
		}
	})
}

func FuzzImport(f *testing.F) {
	paths, _ := filepath.Glob(filepath.Join("testdata", "[0-9]*"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(filepath.Base(path), strings.TrimPrefix(string(data), "\ufeff"))
	}
	f.Fuzz(func(t *testing.T, name, content string) {
		if _, draft, err := transcript(name, content, "", new(schema.Config)); draft != nil && err != nil {
			t.Fatalf("a draft does not render: %v", err)
		}
	})
}

// TestAnyArguments feeds the launchers' parsers, which a mutated file seldom reaches.
func TestAnyArguments(t *testing.T) {
	word := rapid.SampledFrom([]string{
		"cmd", "/c", "env", "docker", "run", "npx", "mcp-remote", "-e", "--env", "-e${A}", "-ie", "--env=", "-eTOKEN=FAKE-1a", "-ieTOKEN=FAKE-1a", "TOKEN=FAKE-1a", "A=${B}", "${A}=b", "${A}",
		"--header", "--header=A:${A}", "Authorization:", "https://x.example", "", " ", "-", "--", "%ABC%", "{}", "${input:x}${A}", "--transport", "${A:-}",
	})
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.SampledFrom([]string{`"cmd", "/c"`, `"env"`, `"docker", "run"`, `"npx", "mcp-remote"`}).Draw(t, "start")
		content := `{"s": {"command": [` + start + `, "` + strings.Join(rapid.SliceOf(word).Draw(t, "args"), `", "`) + `"]}}`
		if got, _, err := transcript(".mcp.json", content, "", new(schema.Config)); err != nil || strings.Contains(got, "FAKE-") {
			t.Fatal(got, err)
		}
	})
}
