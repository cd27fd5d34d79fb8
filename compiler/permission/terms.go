package permission

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/policy"
)

// A side is a State, with what all its agents share worked out.
type side struct {
	State
	guardrails []rule
	serverKeys map[string]string
}

// A rule is a policy.Rule without its name, which no verdict depends on.
type rule struct {
	policy.Rule
	guardrail bool
	when      string // as JSON
	key       string
}

// Terms are all that decides one agent's verdicts on one server, but the lock.
type terms struct {
	server  string
	granted bool
	policy.Server
	defaultVerdict policy.Verdict
	rules          []rule
	key            string // equal for terms that are equal
}

func newSide(state State) *side {
	s := &side{State: state, serverKeys: map[string]string{}}
	s.guardrails = s.rulesOf(state.Config.Guardrails)
	for i := range s.guardrails {
		s.guardrails[i].guardrail, s.guardrails[i].key = true, "!"+s.guardrails[i].key
	}
	for name, server := range state.Config.Servers {
		s.serverKeys[name] = string(encode([]any{name, server.Effects, server.IsToolbox()}))
	}
	return s
}

// rulesOf gives the declared rules in a fixed order, and then the guardrails.
func (s *side) rulesOf(declared map[string]policy.Rule) []rule {
	rules := make([]rule, 0, len(declared)+len(s.guardrails))
	for _, declaration := range declared {
		r := rule{Rule: declaration}
		if r.Tool = policy.CanonicalTool(r.Tool); r.When != nil {
			r.when = string(encode(r.When))
		}
		r.key = string(r.Verdict) + string(r.Effect) + strconv.Quote(r.Tool) + r.when + "\n"
		rules = append(rules, r)
	}
	slices.SortFunc(rules, func(a, b rule) int { return strings.Compare(a.key, b.key) })
	return append(rules, s.guardrails...)
}

func (s *side) termsOf(agent, name string, rules []rule) terms {
	declared := s.Config.Agents[agent]
	grant, granted := declared.Servers[name]
	t := terms{server: name, granted: granted, defaultVerdict: cmp.Or(declared.DefaultVerdict, policy.Allow), key: name}
	if !granted {
		return t
	}
	server := s.Config.Servers[name]
	t.Server = policy.Server{Effects: server.Effects, Toolbox: server.IsToolbox(), TrustReadHints: *cmp.Or(grant.TrustReadHints, &server.TrustReadHints)}
	key := []string{s.serverKeys[name], string(t.defaultVerdict), strconv.FormatBool(t.TrustReadHints)}
	for _, r := range rules {
		if r.Tool == "" || couldConcern(r.Tool, name+".") {
			t.rules, key = append(t.rules, r), append(key, r.key)
		}
	}
	t.key = strings.Join(key, " ")
	return t
}

// couldConcern reports whether a pattern matches any text with that prefix.
func couldConcern(pattern, prefix string) bool {
	literal, _, wild := strings.Cut(pattern, "*")
	return strings.HasPrefix(literal, prefix) || wild && strings.HasPrefix(prefix, literal)
}

// judge compiles the terms, with each condition replaced by a test of the
// argument that is named by its number, so that a call can make it come out at will.
func (t terms) judge(conditions map[string]int) (*policy.Judge, error) {
	p := policy.Policy{DefaultVerdict: t.defaultVerdict, Rules: map[string]policy.Rule{}, Guardrails: map[string]policy.Rule{}}
	if t.granted {
		p.Servers = map[string]policy.Server{t.server: t.Server}
	}
	for _, r := range t.rules {
		if r.When != nil {
			if _, known := conditions[r.when]; !known {
				conditions[r.when] = len(conditions)
			}
			r.When = &policy.Condition{Field: strconv.Itoa(conditions[r.when]), Op: policy.OpEq, Value: jsontext.Value("true")}
		}
		if r.guardrail {
			p.Guardrails[r.key] = r.Rule
		} else {
			p.Rules[r.key] = r.Rule
		}
	}
	return policy.Compile(p)
}

// encode gives equal bytes for equal values.
func encode(value any) []byte {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		panic(err) // a config was decoded from JSON
	}
	return data
}
