package permission

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const base = `{"secrets": {"k": {}}, "keys": {"a": {"secret": "k", "agent": "nova"}},
	"servers": {"gh": {"url": "https://gh.example/mcp"}, "fs": {"command": "fs", "env": {"K": {"secret": "k"}}}},
	"agents": {"nova": {"servers": {"gh": {}}, "redact": {"profiles": {"email": {}}},
		"action_rules": {"ask": {"effect": "modify", "verdict": "ask"}}}},
	"lock": {"servers": {"gh": {"merge": {"digest": "1"}, "get": {"digest": "2", "annotations": {"readOnlyHint": true}}}}}}`

// edited is base after edits of the form "a.b=JSON", or "a.b" to delete.
func edited(t *testing.T, edits []string) State {
	t.Helper()
	document := []byte(base)
	for _, edit := range edits {
		if path, value, set := strings.Cut(edit, "="); set {
			document = rawjson.Set(document, []byte(value), strings.Split(path, ".")...)
		} else {
			document = rawjson.Delete(document, strings.Split(path, ".")...)
		}
	}
	var both struct {
		schema.Config
		Lock *lockfile.File `json:"lock"`
	}
	if err := json.Unmarshal(document, &both, json.RejectUnknownMembers(true)); err != nil {
		t.Fatal(err)
	}
	return StateOf(&both.Config, both.Lock)
}

func TestCompare(t *testing.T) {
	t.Parallel()
	const rule = "agents.nova.action_rules.r="
	own := func(owner string) string {
		return rule + `{"tool": "gh.merge", "verdict": "allow", "when": {"field": "owner", "op": "eq", "value": "` + owner + `"}}`
	}
	const subscription, automation = `agents.nova.subscriptions.s={"server": "gh", "event": "e"}`, `automations.a={"notify": {"channel": "c", "text": "t"}}`
	long := strings.Repeat("x", maxShown)
	loose := []string{subscription, automation, `agents.nova.subscriptions.s.lane="normal"`, "agents.nova.explore_web=true"}
	strict := []string{subscription, automation, "automations.a.require_approval=true", `keys.a.lane="explore"`}
	for name, test := range map[string]struct{ before, after, want []string }{
		"nothing":        {},
		"a renamed rule": {nil, []string{"agents.nova.action_rules.ask", rule + `{"effect": "modify", "verdict": "ask"}`}, nil},
		"an idle server": {nil, []string{`servers.fs.command="other"`}, nil},
		"an exception":   {nil, []string{rule + `{"tool": "mcp__gh__merge", "verdict": "allow"}`}, []string{"+ gh.merge: ask → allow"}},
		"a guardrail":    {nil, []string{`guardrails.g={"tool": "*.m*", "verdict": "block"}`}, []string{"- gh.merge: ask → block"}},
		"a changed when": {[]string{own("a")}, []string{own("b")}, []string{"+ gh.merge: allow or ask → allow or ask for other arguments than before"}},
		"a changed url": {nil, []string{`servers.gh.url="https://other.example"`}, []string{
			`+ server gh.url: "https://gh.example/mcp" → "https://other.example"`, "+ host other.example: none → reachable", "- host gh.example: reachable → none",
		}},
		"a new grant":  {nil, []string{"agents.nova.servers.fs={}"}, []string{"+ server fs: none → granted runs fs", "+ secret k: none → reachable"}},
		"a lost grant": {nil, []string{"agents.nova"}, []string{"- server gh: granted → none", "- host gh.example: reachable → none"}},
		"trusted hints": {nil, []string{"agents.nova.servers.gh.trust_read_hints=true"}, []string{
			"+ gh.get: ask → allow", "+ gh.get: block → allow in the explore lane, as its effect goes from modify to read",
		}},
		"lock entries": {nil, []string{`lock.servers.gh.merge.digest="3"`, `lock.servers.gh.new={"digest": "4"}`, "lock.servers.gh.get"}, []string{
			"+ gh.merge: ask → ask its definition changed", "+ gh.new: none → ask new in the lock file", "- gh.get: ask → none no longer in the lock file",
		}},
		"a first lock":  {[]string{"lock"}, nil, []string{"- server gh: not locked → locked"}},
		"an unpinning":  {nil, []string{"servers.gh.pin=false"}, []string{"+ server gh: locked → not locked"}},
		"unknown tools": {[]string{"lock"}, []string{"lock", rule + `{"effect": "delete", "verdict": "allow"}`}, []string{"+ gh.*: ask → allow if destructive"}},
		"resources":     {[]string{rule + `{"effect": "read", "verdict": "block"}`}, nil, []string{"+ gh resources and prompts: block → allow"}},
		"redaction":     {nil, []string{`agents.nova.redact.profiles={"ip": {}}`}, []string{"+ redact.profiles.email: declared → none", "- redact.profiles.ip: none → declared"}},
		"switches on": {strict, loose, []string{
			"+ automations.a.require_approval: true → none", "+ explore_web: none → true the explore lane can carry data out", `+ keys.a.lane: "explore" → none`,
			`+ subscriptions.s.lane: none → "normal" its events start runs that can change things`,
		}},
		"switches off": {loose, strict, []string{
			"- automations.a.require_approval: none → true", "- explore_web: true → none", `- keys.a.lane: none → "explore"`, `- subscriptions.s.lane: "normal" → none`,
		}},
		"an argument named lane": {[]string{subscription}, []string{subscription, `agents.nova.subscriptions.s.arguments.lane="explore"`}, []string{`+ subscriptions.s.arguments.lane: none → "explore"`}},
		"delegation": {nil, []string{"agents.nova.delegates_to.atlas={}", "agents.nova.redact.restore.gh={}"}, []string{
			"+ delegates_to.atlas: none → declared it can hand work to atlas, which acts with its own permissions", "+ redact.restore.gh: none → declared the tool gets redacted text in clear",
		}},
		"standing work": {nil, []string{`agents.nova.responsibilities.r={"objective": "o", "stop_at": "2030-01-01"}`, `channels.c.webhook={"secret": "k"}`}, []string{
			`+ channels.c: none → {"webhook":{"secret":"k"}}`, `+ responsibilities.r: none → {"objective":"o","stop_at":"2030-01-01"}`,
		}},
		"a long entry": {nil, []string{`keys.b={"secret": "` + long[10:] + `", "role": "admin"}`}, []string{`+ keys.b.role: none → "admin"`, `+ keys.b.secret: none → "` + long[10:] + `"`}},
		"a long command": {[]string{`servers.gh.args=["` + long + `", "--read-only"]`}, []string{`servers.gh.args=["` + long + `"]`}, []string{
			`+ server gh.args: …` + long[:29] + `","--read-only"] → …` + long[:29] + `"]`,
		}},
		"other hosts": {nil, []string{`servers.gh.proxy={"secret": "k", "format": "http://u:{}@p.example"}`, `agents.nova.model={"base_url": "https://m.example/v1", "name": "m"}`}, []string{
			`+ server gh.proxy: none → {"secret":"k","format":"http://u:{}@p.example"}`, "+ host m.example: none → reachable", "+ host p.example: none → reachable",
			"+ secret k: none → reachable", `+ model.base_url: none → "https://m.example/v1"`, `+ model.name: none → "m"`,
		}},
		"sources no longer kept from clients": {
			[]string{`secrets.e={"template": "${A:-${B}}"}`, `secrets.f={"file": "/f"}`, `secrets.p={"env": "P", "plain": true}`, `servers.fs.env_file="/.env"`}, nil, []string{
				"+ secret $A: withheld → not withheld from the clients that duduclaw starts", "+ secret $B: withheld → not withheld from the clients that duduclaw starts",
				"+ secret /.env: withheld → not withheld from the clients that duduclaw starts", "+ secret /f: withheld → not withheld from the clients that duduclaw starts",
				`- secrets.e: {"template":"${A:-${B}}"} → none`, `- secrets.f: {"file":"/f"} → none`, `- secrets.p: {"env":"P","plain":true} → none`,
			},
		},
		"settings": {nil, []string{`gateway.bind=":1"`, "keys", `secrets.k.command=["sh"]`}, []string{
			`+ gateway.bind: none → ":1"`, `+ secrets.k.command: none → ["sh"]`, `- keys.a: {"secret":"k","agent":"nova"} → none`,
		}},
	} {
		diff, err := Compare(edited(t, test.before), edited(t, test.after))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for i, change := range slices.Concat(diff.Loosened, diff.Tightened) {
			sign := map[bool]string{true: "+", false: "-"}[i < len(diff.Loosened)]
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s: %s → %s %s", sign, change.Name(), change.Before, change.After, change.Note)))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, test.want)
		}
	}
}

func TestAgentsThatChangeAlikeShareALine(t *testing.T) {
	t.Parallel()
	twin := `agents.atlas={"servers": {"gh": {}}, "default_verdict": "ask"}`
	diff, err := Compare(edited(t, []string{twin, `guardrails.g={"tool": "gh.merge", "verdict": "block"}`}), edited(t, []string{twin}))
	if err != nil || len(diff.Loosened) != 1 || !slices.Equal(diff.Loosened[0].Agents, []string{"atlas", "nova"}) {
		t.Errorf("got %+v, %v", diff, err)
	}
}

func TestManyConditions(t *testing.T) {
	t.Parallel()
	var rules []string
	for i := range 3 * maxConditions {
		rules = append(rules, fmt.Sprintf(`guardrails.g%d={"tool": "gh.merge", "verdict": "block", "when": {"field": "n", "op": "eq", "value": %[1]d}}`, i))
	}
	fewer, more := edited(t, rules[1:]), edited(t, rules)
	added, _ := Compare(fewer, more)
	removed, _ := Compare(more, fewer)
	if len(added.Loosened) != 0 || len(added.Tightened) != 1 || len(removed.Loosened) != 1 {
		t.Errorf("adding gave %+v, and removing %+v", added, removed)
	}
}

// toolNames lists every name of up to four letters a, b and c.
func toolNames() []string {
	names := []string{""}
	for i := 0; len(names[i]) < 4; i++ {
		names = append(names, names[i]+"a", names[i]+"b", names[i]+"c")
	}
	return names[1:]
}

func TestSamplesCoverEveryCombinationOfPatterns(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		patterns := rapid.SliceOfN(rapid.StringMatching(`(s\.|\*)[ab*]{0,3}`), 0, 5).Draw(t, "patterns")
		matches := func(name string) (set string) {
			for _, pattern := range patterns {
				set += fmt.Sprint(policy.Match(pattern, name))
			}
			return set
		}
		samples := samplesOf("s.", patterns)
		for _, name := range toolNames() {
			if !slices.ContainsFunc(samples, func(s sample) bool { return matches(s.name) == matches("s."+name) }) {
				t.Fatalf("none of %q stands for %s", samples, name)
			}
		}
	})
}

func TestWhatLoosensAnyCallIsReported(t *testing.T) {
	t.Parallel()
	verdicts := rapid.SampledFrom([]policy.Verdict{policy.Allow, policy.Ask, policy.Block})
	effects := rapid.SampledFrom([]policy.Effect{policy.Read, policy.Modify, policy.Delete, policy.Send})
	rules := rapid.Custom(func(t *rapid.T) policy.Rule {
		rule := policy.Rule{Verdict: verdicts.Draw(t, "verdict"), Tool: rapid.StringMatching(`((s\.|\*)[ab*]{1,2})?`).Draw(t, "tool")}
		if rule.Tool == "" {
			rule.Effect = effects.Draw(t, "effect")
		}
		if limit := rapid.IntRange(0, 3).Draw(t, "limit"); limit > 1 {
			rule.When = &policy.Condition{Field: "n", Op: policy.OpGte, Value: jsontext.Value(fmt.Sprint(limit))}
		}
		return rule
	})
	rapid.Check(t, func(t *rapid.T) {
		var configs [2]*schema.Config
		declared := rapid.SliceOfN(rules, 6, 6).Draw(t, "rules")
		server := schema.Server{Command: "s", TrustReadHints: true, Effects: map[string]policy.Effect{"b*": effects.Draw(t, "effect")}}
		fallback := verdicts.Draw(t, "default")
		for i := range configs {
			configs[i] = &schema.Config{
				Servers:    map[string]schema.Server{"s": server},
				Guardrails: map[string]policy.Rule{"g": declared[5]},
				Agents: map[string]schema.Agent{"a": {
					Servers: map[string]schema.Grant{"s": {}}, DefaultVerdict: fallback,
					ActionRules: map[string]policy.Rule{"0": declared[0], "1": declared[1], "2": declared[2], "3": declared[3], "4": declared[4]},
				}},
			}
			switch edit := rapid.IntRange(0, 7).Draw(t, "edit"); edit {
			case 6:
				server.Effects = map[string]policy.Effect{"*b": effects.Draw(t, "effect")}
			case 7:
				fallback = verdicts.Draw(t, "default")
			default:
				declared[edit] = rules.Draw(t, "rule")
			}
		}
		diff, err := Compare(StateOf(configs[0], nil), StateOf(configs[1], nil))
		if err != nil {
			t.Fatal(err)
		}
		before, _ := policy.Compile(configs[0].PolicyOf("a"))
		after, _ := policy.Compile(configs[1].PolicyOf("a"))
		if call, found := loosenedCall(before, after); found && len(diff.Loosened) == 0 {
			t.Fatalf("%+v is loosened, and the diff does not say so", call)
		}
	})
}

func loosenedCall(before, after *policy.Judge) (policy.Call, bool) {
	for _, arguments := range []string{`{}`, `{"n":2}`, `{"n":3}`, `{"n":"?"}`} {
		for _, lane := range []policy.Lane{policy.Normal, policy.Explore} {
			call := policy.Call{Server: "s", Lane: lane, Arguments: []byte(arguments)}
			if before.DecideRead("s", lane, call.Arguments).Verdict.StricterThan(after.DecideRead("s", lane, call.Arguments).Verdict) {
				return call, true
			}
			for _, call.Tool = range toolNames() {
				for _, call.Hints = range []*policy.Hints{nil, {}, {ReadOnly: true}, {Destructive: true}} {
					if before.Decide(call).Verdict.StricterThan(after.Decide(call).Verdict) {
						return call, true
					}
				}
			}
		}
	}
	return policy.Call{}, false
}
