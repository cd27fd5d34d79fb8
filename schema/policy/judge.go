package policy

import "cmp"

// An assumption settles the condition of a rule that has one.
type assumption func(*rule) Truth

// Decide gives the verdict for one call.
func (j *Judge) Decide(call Call) Decision {
	return j.decideTool(call, func(r *rule) Truth { return r.when.Match(call.Arguments) })
}

// Loosest is the best verdict that any arguments could get. If that is Block,
// no call to the tool can get through.
func (j *Judge) Loosest(call Call) Decision {
	return loosest(func(assume assumption) Decision { return j.decideTool(call, assume) })
}

// Strictest is the worst verdict that any arguments could get.
func (j *Judge) Strictest(call Call) Decision {
	return j.decideTool(call, func(*rule) Truth { return Unknown })
}

// DecideRead gives the verdict for a resource or prompt: a read under server.*.
func (j *Judge) DecideRead(server string, lane Lane, arguments []byte) Decision {
	call := Call{Server: server, Lane: lane}
	return j.decide(call, Read, func(r *rule) Truth { return r.when.Match(arguments) })
}

// DecideUnknown gives the verdict for a request whose meaning we do not know:
// that of server.*, in the normal lane only.
func (j *Judge) DecideUnknown(server string, lane Lane) Decision {
	return j.decide(Call{Server: server, Lane: lane}, "", func(*rule) Truth { return Unknown })
}

// Matches lists the rules and guardrails that concern a call, whether or not
// they decide it.
func (j *Judge) Matches(call Call) []MatchedRule {
	effect, source := j.servers[call.Server].Classify(call.Tool, call.Hints)
	if source == Unclassified {
		effect = Delete // which draws in the rules for modify too
	}
	var matches []MatchedRule
	collect := func(rules []rule, basis Basis) {
		for _, r := range rules {
			if r.relation(call.Server+"."+call.Tool, effect) == unrelated {
				continue
			}
			match := MatchedRule{r.name, basis, r.Rule, True}
			if r.when != nil {
				match.When = r.when.Match(call.Arguments)
			}
			matches = append(matches, match)
		}
	}
	collect(j.rules, ByRule)
	collect(j.guardrails, ByGuardrail)
	return matches
}

// loosest needs only two trials: a condition that holds can help a call only
// by displacing a stricter rule, and it is a floor itself.
func loosest(decide func(assumption) Decision) Decision {
	holdsUpTo := func(limit Verdict) assumption {
		return func(r *rule) Truth { return truthOf(!r.Verdict.StricterThan(limit)) }
	}
	best := decide(holdsUpTo(Allow))
	if best.Verdict == Block {
		if asked := decide(holdsUpTo(Ask)); asked.Verdict != Block {
			return asked
		}
	}
	return best
}

func (j *Judge) decideTool(call Call, assume assumption) Decision {
	effect, source := j.servers[call.Server].Classify(call.Tool, call.Hints)
	decision := j.decide(call, effect, assume)
	if source == Unclassified {
		decision = stricter(decision, j.decide(call, Delete, assume))
	}
	decision.EffectSource = source
	return decision
}

func (j *Judge) decide(call Call, effect Effect, assume assumption) Decision {
	server, granted := j.servers[call.Server]
	if !granted {
		return Decision{Verdict: Block, Effect: effect, Basis: ByGrant}
	}
	tool := call.Server + "." + call.Tool
	rules := hear(j.rules, tool, effect, assume)
	guardrails := hear(j.guardrails, tool, effect, assume)

	decision := rules.ranked(j.defaultVerdict)
	decision = raise(decision, rules.strictestConditional, ByRule)
	decision = raise(decision, guardrails.strictest, ByGuardrail)
	if call.Pin != PinHolds {
		decision = stricter(decision, Decision{Verdict: Block, Basis: ByLock})
	}
	if !call.Lane.admits(effect, server) {
		decision = stricter(decision, Decision{Verdict: Block, Basis: ByLane})
	}
	decision.Effect = effect
	return decision
}

func (l Lane) admits(effect Effect, server Server) bool {
	return l == Normal || l == Explore && (effect == Read || effect == Draft && server.Toolbox)
}

// A relation is how a rule bears on a call.
type relation int

const (
	unrelated relation = iota
	namesTool
	namesEffect
	standsIn // the rule for modify, for a graver effect
)

func (r *rule) relation(tool string, effect Effect) relation {
	switch {
	case r.Tool != "":
		if Match(r.Tool, tool) {
			return namesTool
		}
	case r.Effect == effect:
		return namesEffect
	case r.Effect == Modify && effect.graverThanModify():
		return standsIn
	}
	return unrelated
}

// A hearing is what a set of rules has to say about one call.
type hearing struct {
	byTool, byEffect, standIn *rule // the best rule that surely exists, of each relation
	strictest                 *rule // of all that may exist
	strictestConditional      *rule // of those among them that have a condition
}

// hear counts a rule whose condition is unknown only as a floor. That equals
// judging with and without it and keeping the stricter verdict: with it, the
// verdict is at least its own, and it can only displace other rules.
func hear(rules []rule, tool string, effect Effect, assume assumption) (h hearing) {
	listen := func(r *rule, best **rule) {
		truth := True
		if r.when != nil {
			if truth = assume(r); truth == False {
				return
			}
			h.strictestConditional = stricterRule(h.strictestConditional, r)
		}
		h.strictest = stricterRule(h.strictest, r)
		if truth == True && (*best == nil || r.outranks(*best)) {
			*best = r
		}
	}
	hasStandIn := false
	for i := range rules {
		switch r := &rules[i]; r.relation(tool, effect) {
		case namesTool:
			listen(r, &h.byTool)
		case namesEffect:
			listen(r, &h.byEffect)
		case standsIn:
			hasStandIn = true
		case unrelated:
		}
	}
	if hasStandIn && h.byEffect == nil {
		for i := range rules {
			if r := &rules[i]; r.Effect == Modify {
				listen(r, &h.standIn)
			}
		}
	}
	return h
}

func (h hearing) ranked(defaultVerdict Verdict) Decision {
	speaker := stricterRule(h.byTool, h.byEffect)
	switch {
	case h.byTool != nil && h.byTool.rank == exactRank:
		return h.byTool.decision(ByRule)
	case speaker != nil:
		return raise(speaker.decision(ByRule), h.standIn, ByRule)
	default:
		return raise(Decision{Verdict: defaultVerdict, Basis: ByDefault}, h.standIn, ByRule)
	}
}

func (r *rule) outranks(other *rule) bool {
	conditions := func(r *rule) int {
		if r.when == nil {
			return 0
		}
		return 1
	}
	return cmp.Or(
		r.rank-other.rank,
		conditions(r)-conditions(other),
		r.Verdict.strictness()-other.Verdict.strictness(),
	) > 0
}

func (r *rule) decision(basis Basis) Decision {
	return Decision{Verdict: r.Verdict, Basis: basis, Rule: r.name}
}

// raise tightens a decision to the verdict of floor, which may be nil.
func raise(decision Decision, floor *rule, basis Basis) Decision {
	if floor == nil {
		return decision
	}
	return stricter(decision, floor.decision(basis))
}

func stricter(a, b Decision) Decision {
	if b.Verdict.StricterThan(a.Verdict) {
		return b
	}
	return a
}

func stricterRule(a, b *rule) *rule {
	if a == nil || b != nil && b.Verdict.StricterThan(a.Verdict) {
		return b
	}
	return a
}
