package policy_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"duduclaw.dev/duduclaw/schema/policy"
)

func anyVerdict() *rapid.Generator[policy.Verdict] {
	return rapid.SampledFrom([]policy.Verdict{policy.Allow, policy.Ask, policy.Block})
}

func anyRules(t *rapid.T, label string) []policy.Rule {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) policy.Rule {
		rule := policy.Rule{Verdict: anyVerdict().Draw(t, "verdict")}
		if rapid.Bool().Draw(t, "by tool") {
			rule.Tool = rapid.SampledFrom([]string{"s.ab", "s.ba", "mcp__s__ab", "s.a*", "s.*b", "s.*", "*", "t.*"}).Draw(t, "tool")
		} else {
			rule.Effect = rapid.SampledFrom([]policy.Effect{policy.Read, policy.Modify, policy.Delete}).Draw(t, "effect")
		}
		if field := rapid.SampledFrom([]string{"", "x", "y"}).Draw(t, "field"); field != "" {
			rule.When = &policy.Condition{Field: field, Op: policy.OpEq, Value: []byte("1")}
		}
		return rule
	}), 0, 6).Draw(t, label)
}

func anyCall(t *rapid.T) policy.Call {
	value := rapid.SampledFrom([]string{"1", "2", `"?"`})
	return policy.Call{
		Server: "s", Tool: rapid.SampledFrom([]string{"ab", "ba", "aa"}).Draw(t, "called"), Lane: policy.Normal,
		Hints:     rapid.SampledFrom([]*policy.Hints{nil, {}, {ReadOnly: true}, {Destructive: true}}).Draw(t, "hints"),
		Arguments: fmt.Appendf(nil, `{"x":%s,"y":%s}`, value.Draw(t, "x"), value.Draw(t, "y")),
	}
}

// judgeOf names rules by their position, which is the only order that a Judge has.
func judgeOf(t *rapid.T, byDefault policy.Verdict, rules, guardrails []policy.Rule) *policy.Judge {
	named := func(rules []policy.Rule) map[string]policy.Rule {
		return maps.Collect(func(yield func(string, policy.Rule) bool) {
			for i, rule := range rules {
				yield(fmt.Sprint(i), rule)
			}
		})
	}
	judge, err := policy.Compile(policy.Policy{
		DefaultVerdict: byDefault, Rules: named(rules), Guardrails: named(guardrails),
		Servers: map[string]policy.Server{"s": {TrustReadHints: true}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return judge
}

func TestOrderNeverMatters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		byDefault, rules, guardrails, call := anyVerdict().Draw(t, "default"), anyRules(t, "rules"), anyRules(t, "guardrails"), anyCall(t)
		shuffled := judgeOf(t, byDefault, rapid.Permutation(rules).Draw(t, "order"), rapid.Permutation(guardrails).Draw(t, "order"))
		if a, b := judgeOf(t, byDefault, rules, guardrails).Decide(call), shuffled.Decide(call); a.Verdict != b.Verdict {
			t.Fatalf("%s in one order and %s in another", a.Verdict, b.Verdict)
		}
	})
}

func TestGuardrailsLanesAndLocksNeverLoosen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		byDefault, rules, call := anyVerdict().Draw(t, "default"), anyRules(t, "rules"), anyCall(t)
		free := judgeOf(t, byDefault, rules, nil).Decide(call)
		call.Lane = rapid.SampledFrom([]policy.Lane{policy.Normal, policy.Explore}).Draw(t, "lane")
		call.Pin = rapid.SampledFrom([]policy.Pin{policy.PinHolds, policy.PinHolds, policy.PinChanged}).Draw(t, "pin")
		if bound := judgeOf(t, byDefault, rules, anyRules(t, "guardrails")).Decide(call); free.Verdict.StricterThan(bound.Verdict) {
			t.Fatalf("%s became %s", free.Verdict, bound.Verdict)
		}
	})
}

func TestLoosestAndStrictestBoundEveryCall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		judge, call := judgeOf(t, anyVerdict().Draw(t, "default"), anyRules(t, "rules"), anyRules(t, "guardrails")), anyCall(t)
		loosest, got, strictest := judge.Loosest(call).Verdict, judge.Decide(call).Verdict, judge.Strictest(call).Verdict
		if loosest.StricterThan(got) || got.StricterThan(strictest) {
			t.Fatalf("%s is not between %s and %s", got, loosest, strictest)
		}
	})
}

// The Judge takes a short cut for unknown conditions. This is the long way.
func TestUnknownIsTheStricterOfWithAndWithout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		byDefault, rules, call := anyVerdict().Draw(t, "default"), anyRules(t, "rules"), anyCall(t)
		call.Arguments = []byte(`{"x":"?","y":"?"}`)
		got := judgeOf(t, byDefault, rules, nil).Decide(call).Verdict

		want := policy.Allow
		call.Arguments = []byte(`{"x":1,"y":1}`)
		for absent := range 1 << len(rules) {
			subset := slices.Clone(rules)
			for i, rule := range slices.Backward(rules) {
				if rule.When != nil && absent>>i&1 == 1 {
					subset = slices.Delete(subset, i, i+1)
				}
			}
			if verdict := judgeOf(t, byDefault, subset, nil).Decide(call).Verdict; verdict.StricterThan(want) {
				want = verdict
			}
		}
		if got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
