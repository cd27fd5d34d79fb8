package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// A Judge gives the verdicts of one Policy. It is safe for concurrent use.
type Judge struct {
	defaultVerdict Verdict
	rules          []rule
	guardrails     []rule
	servers        map[string]Server
}

type rule struct {
	Rule
	name string
	when *Matcher // nil for a rule that always exists
	rank int      // among tool rules, the highest speaks
}

const exactRank = 1 << 30

// Compile checks a policy and prepares it for judging.
func Compile(p Policy) (*Judge, error) {
	if !p.DefaultVerdict.valid() {
		return nil, fmt.Errorf("unknown default verdict %q", p.DefaultVerdict)
	}
	for name, server := range p.Servers {
		for _, effect := range server.Effects {
			if effect.severity() < 0 {
				return nil, fmt.Errorf("server %s: unknown effect %q", name, effect)
			}
		}
	}
	rules, err := compileRules(p.Rules)
	if err != nil {
		return nil, err
	}
	guardrails, err := compileRules(p.Guardrails)
	if err != nil {
		return nil, err
	}
	return &Judge{p.DefaultVerdict, rules, guardrails, p.Servers}, nil
}

// compileRules sorts by name, so that among equals the same rule is always named.
func compileRules(declared map[string]Rule) ([]rule, error) {
	rules := make([]rule, 0, len(declared))
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		compiled, err := compileRule(name, declared[name])
		if err != nil {
			return nil, fmt.Errorf("rule %s: %w", name, err)
		}
		rules = append(rules, compiled)
	}
	return rules, nil
}

func compileRule(name string, declared Rule) (compiled rule, err error) {
	switch {
	case !declared.Verdict.valid():
		return rule{}, fmt.Errorf("unknown verdict %q", declared.Verdict)
	case (declared.Tool == "") == (declared.Effect == ""):
		return rule{}, errors.New("needs exactly one of tool and effect")
	case declared.Tool == "" && declared.Effect.severity() < 0:
		return rule{}, fmt.Errorf("unknown effect %q", declared.Effect)
	}
	compiled = rule{Rule: declared, name: name, rank: exactRank}
	compiled.Tool = CanonicalTool(declared.Tool)
	if compiled.Tool == "" || isPattern(compiled.Tool) {
		compiled.rank = literals(compiled.Tool)
	}
	if declared.When != nil {
		compiled.when, err = declared.When.Compile()
	}
	return compiled, err
}

// Server returns a granted server; ok is false if the agent may not use it.
func (j *Judge) Server(name string) (server Server, ok bool) {
	server, ok = j.servers[name]
	return server, ok
}
