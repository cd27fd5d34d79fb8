package permission

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A trial puts the same calls to the judges of before and after.
type trial struct {
	before, after *policy.Judge
	conditional   bool // some rule has a condition
	sameDefault   bool
}

func newTrial(before, after terms) (*trial, error) {
	conditions := map[string]int{}
	judgeBefore, errBefore := before.judge(conditions)
	judgeAfter, errAfter := after.judge(conditions)
	return &trial{judgeBefore, judgeAfter, len(conditions) > 0, before.granted && before.defaultVerdict == after.defaultVerdict}, errors.Join(errBefore, errAfter)
}

// An outcome is a difference in the verdicts on one tool.
type outcome struct {
	before, after, note string
	loosened            bool
}

// compare tries a tool in the normal lane, and in the explore lane if its effect changes.
func (t *trial) compare(call policy.Call) (outcomes []outcome) {
	call.Lane = policy.Normal
	normal, differs := t.compareInLane(call)
	if differs {
		outcomes = append(outcomes, normal)
	}
	before, granted := t.before.Server(call.Server)
	after, _ := t.after.Server(call.Server)
	was, _ := before.Classify(call.Tool, call.Hints)
	is, _ := after.Classify(call.Tool, call.Hints)
	if !granted || was == is {
		return outcomes
	}
	call.Lane = policy.Explore
	if explore, differs := t.compareInLane(call); differs {
		explore.note = fmt.Sprintf("in the explore lane, as its effect goes from %s to %s", was, is)
		outcomes = append(outcomes, explore)
	}
	return outcomes
}

func (t *trial) compareInLane(call policy.Call) (o outcome, differs bool) {
	var before, after []policy.MatchedRule
	if t.conditional {
		before, after = t.before.Matches(call), t.after.Matches(call)
	}
	var v verdicts
	if conditions := conditionsOf(before, after); len(conditions) <= maxConditions {
		for call.Arguments = range assignments(conditions) {
			v.observe(t.before.Decide(call), t.after.Decide(call))
		}
	} else {
		v = t.bound(call, before, after)
	}
	if !v.loosened && !v.tightened {
		return outcome{}, false
	}
	if o = (outcome{span(t.before, call), span(t.after, call), "", v.loosened}); o.before == o.after {
		o.note = "for other arguments than before"
	}
	return o, true
}

// maxConditions bounds how many conditions on one tool are tried in every combination.
const maxConditions = 6

// bound does without trying each combination. Only rules that block may be
// added, as any other could outrank a stricter one.
func (t *trial) bound(call policy.Call, before, after []policy.MatchedRule) verdicts {
	has := func(rules []policy.MatchedRule, r policy.MatchedRule) bool {
		return slices.ContainsFunc(rules, func(other policy.MatchedRule) bool { return other.Name == r.Name })
	}
	removed := slices.ContainsFunc(before, func(r policy.MatchedRule) bool { return !has(after, r) })
	added := slices.DeleteFunc(slices.Clone(after), func(r policy.MatchedRule) bool { return has(before, r) })
	was, is := t.before.Strictest(call), t.after.Loosest(call)
	alike := !removed && t.sameDefault && was.Effect == is.Effect
	if alike && !slices.ContainsFunc(added, func(r policy.MatchedRule) bool { return r.Rule.Verdict != policy.Block }) {
		return verdicts{tightened: len(added) > 0}
	}
	return verdicts{loosened: was.Verdict.StricterThan(is.Verdict), tightened: t.after.Strictest(call).Verdict.StricterThan(t.before.Loosest(call).Verdict)}
}

// compareOthers tries resources and prompts, and the requests that the gate does not know.
func (t *trial) compareOthers(before, after terms) []outcome {
	// A tool without a name, of which the server says that it reads, is judged as a resource is.
	reads := policy.Server{Effects: map[string]policy.Effect{"": policy.Read}}
	before.Server, after.Server = reads, reads
	asReads, _ := newTrial(before, after) // the same rules have just compiled
	outcomes := asReads.compare(policy.Call{Server: after.server})
	was, is := t.before.DecideUnknown(after.server, policy.Normal), t.after.DecideUnknown(after.server, policy.Normal)
	if was.Verdict.StricterThan(is.Verdict) && (len(outcomes) == 0 || !outcomes[0].loosened) {
		outcomes = append(outcomes, outcome{string(was.Verdict), string(is.Verdict), "only requests of a kind that duduclaw does not know", true})
	}
	return outcomes
}

// verdicts records in which directions verdicts have been seen to move.
type verdicts struct{ loosened, tightened bool }

func (v *verdicts) observe(before, after policy.Decision) {
	v.loosened = v.loosened || before.Verdict.StricterThan(after.Verdict)
	v.tightened = v.tightened || after.Verdict.StricterThan(before.Verdict)
}

// conditionsOf lists the arguments that the rules' conditions test.
func conditionsOf(before, after []policy.MatchedRule) (fields []string) {
	for _, r := range slices.Concat(before, after) {
		if r.Rule.When != nil && !slices.Contains(fields, r.Rule.When.Field) {
			fields = append(fields, r.Rule.When.Field)
		}
	}
	return fields
}

// assignments yields arguments that make the conditions true, false and unknown
// in every combination. Real conditions may exclude some, which errs towards loosened.
func assignments(fields []string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if len(fields) == 0 {
			yield([]byte("{}"))
			return
		}
		for rest := range assignments(fields[1:]) {
			for _, value := range []string{"true", "false", "null"} {
				if !yield(rawjson.Set(rest, []byte(value), fields[0])) {
					return
				}
			}
		}
	}
}

// span is a tool's verdict, or the best and the worst where its arguments matter.
func span(judge *policy.Judge, call policy.Call) string {
	loosest, strictest := judge.Loosest(call).Verdict, judge.Strictest(call).Verdict
	if loosest == strictest {
		return string(loosest)
	}
	return string(loosest) + " or " + string(strictest)
}
