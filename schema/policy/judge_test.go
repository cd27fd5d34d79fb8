package policy_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema/policy"
)

// rules reads lines such as "gh.* block" and "delete ask if", where "if" adds the condition n == 1.
func rules(t *testing.T, lines string) map[string]policy.Rule {
	t.Helper()
	parsed := map[string]policy.Rule{}
	for line := range strings.SplitSeq(lines, ",") {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		rule := policy.Rule{Verdict: policy.Verdict(words[1]), Effect: policy.Effect(words[0])}
		if strings.ContainsAny(words[0], ".*_") {
			rule.Effect, rule.Tool = "", words[0]
		}
		if len(words) == 3 {
			rule.When = condition(t, `{"field":"n","op":"eq","value":1}`)
		}
		parsed[strings.TrimSpace(line)] = rule
	}
	return parsed
}

func condition(t testing.TB, text string) *policy.Condition {
	t.Helper()
	var c policy.Condition
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		t.Fatal(err)
	}
	return &c
}

func TestVerdict(t *testing.T) {
	const holds, fails, unknown = `{"n":1}`, `{"n":2}`, `{"n":"1"}`
	for _, test := range []struct {
		name, rules, guardrails, tool, arguments string
		byDefault                                policy.Verdict
		lane                                     policy.Lane
		want                                     policy.Verdict
		by                                       string
	}{
		{name: "nothing said", tool: "edit", want: "allow"},
		{name: "default", tool: "edit", byDefault: "block", want: "block"},
		{name: "exact beats effect", rules: "gh.wipe allow, delete block", tool: "wipe", want: "allow", by: "gh.wipe allow"},
		{name: "client spelling", rules: "mcp__gh__wipe block", tool: "wipe", want: "block"},
		{name: "pattern cannot undo effect", rules: "gh.* allow, delete block", tool: "wipe", want: "block", by: "delete block"},
		{name: "effect cannot undo pattern", rules: "gh.* block, read allow", tool: "search", want: "block"},
		{name: "allow-list", rules: "gh.* block, gh.search allow", tool: "search", want: "allow"},
		{name: "most literal pattern", rules: "* block, gh.s* allow", tool: "search", want: "allow"},
		{name: "equal patterns", rules: "gh.se* allow, gh.*ch ask", tool: "search", want: "ask"},
		{name: "another server", rules: "ghx.* block", tool: "search", want: "allow"},
		{name: "modify tightens delete", rules: "modify ask", tool: "wipe", want: "ask"},
		{name: "modify tightens under a pattern", rules: "modify ask, gh.* allow", tool: "wipe", want: "ask"},
		{name: "modify never loosens delete", rules: "modify allow", byDefault: "block", tool: "wipe", want: "block"},
		{name: "own rule silences modify", rules: "modify block, delete ask", tool: "wipe", want: "ask"},
		{name: "absent own rule does not", rules: "modify block, delete allow if", tool: "wipe", arguments: fails, want: "block"},
		{name: "modify leaves read alone", rules: "modify block", tool: "search", want: "allow"},
		{name: "modify guardrail", guardrails: "modify ask", rules: "gh.wipe allow", tool: "wipe", want: "ask"},
		{name: "guardrail beats exact", guardrails: "delete block", rules: "gh.wipe allow", tool: "wipe", want: "block"},
		{name: "guardrail never loosens", guardrails: "gh.wipe allow", rules: "delete block", tool: "wipe", want: "block"},
		{name: "every guardrail binds", guardrails: "gh.* block, gh.wipe allow", tool: "wipe", want: "block"},
		{name: "when beats none", rules: "gh.edit block, gh.edit allow if", tool: "edit", arguments: holds, want: "allow"},
		{name: "false when", rules: "gh.edit block, gh.edit allow if", tool: "edit", arguments: fails, want: "block"},
		{name: "unknown cannot allow", rules: "gh.edit block, gh.edit allow if", tool: "edit", arguments: unknown, want: "block"},
		{name: "unknown can block", rules: "gh.edit block if", tool: "edit", arguments: unknown, want: "block"},
		{name: "when is a floor", rules: "gh.edit allow, * ask if", tool: "edit", arguments: holds, want: "ask", by: "* ask if"},
		{name: "unlisted counts as delete", rules: "delete block", tool: "ghost", want: "block"},
		{name: "unlisted counts as modify", rules: "modify ask, delete allow", tool: "ghost", want: "ask"},
		{name: "effects map beats hints", rules: "send block", tool: "notify_all", want: "block"},
		{name: "explore reads", lane: "explore", tool: "search", want: "allow"},
		{name: "explore does not write", lane: "explore", rules: "gh.edit allow", tool: "edit", want: "block"},
		{name: "explore does not draft on a server", lane: "explore", tool: "sketch", want: "block"},
		{name: "unknown lane", lane: "Explore", tool: "search", want: "block"},
	} {
		t.Run(test.name, func(t *testing.T) {
			judge, err := policy.Compile(policy.Policy{
				DefaultVerdict: cmp.Or(test.byDefault, policy.Allow), Rules: rules(t, test.rules), Guardrails: rules(t, test.guardrails),
				Servers: map[string]policy.Server{"gh": {TrustReadHints: true, Effects: map[string]policy.Effect{"notify_*": "send", "sketch": "draft"}}},
			})
			if err != nil {
				t.Fatal(err)
			}
			hints := map[string]*policy.Hints{"search": {ReadOnly: true}, "notify_all": {ReadOnly: true}, "edit": {}, "wipe": {ReadOnly: true, Destructive: true}}
			got := judge.Decide(policy.Call{Server: "gh", Tool: test.tool, Hints: hints[test.tool], Lane: cmp.Or(test.lane, policy.Normal), Arguments: []byte(test.arguments)})
			if got.Verdict != test.want || test.by != "" && got.Rule != test.by {
				t.Errorf("got %s by %s, want %s by %q", got.Verdict, got.DecidedBy(), test.want, test.by)
			}
		})
	}
}

func TestReadHintNeedsTrust(t *testing.T) {
	if effect, _ := (policy.Server{}).Classify("search", &policy.Hints{ReadOnly: true}); effect != policy.Modify {
		t.Errorf("an untrusted readOnlyHint gives %s", effect)
	}
}

func TestCompileRefusesWhatItCannotEnforce(t *testing.T) {
	for _, rule := range []policy.Rule{
		{Verdict: "deny", Effect: "read"}, {Verdict: "block", Effect: "erase"}, {Verdict: "block"},
		{Verdict: "block", Effect: "read", Tool: "a.b"}, {Verdict: "block", Tool: "a.b", When: &policy.Condition{}},
	} {
		if _, err := policy.Compile(policy.Policy{DefaultVerdict: policy.Allow, Guardrails: map[string]policy.Rule{"r": rule}}); err == nil {
			t.Errorf("%+v compiled", rule)
		}
	}
}
