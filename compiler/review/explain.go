// Package review answers questions about a config without a key, a network or
// a home: whether its tests pass, and why a call gets its verdict. The verdicts
// come from the same function as the gate's.
package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

// A Question is a call that an agent might make.
type Question struct {
	Agent       string
	Tool        string // server.tool or mcp__server__tool
	Arguments   []byte
	Annotations *policy.Hints // nil: those in the lock file, or else none
	Lane        policy.Lane   // empty means normal
}

// An Explanation is a verdict with all that went into it.
type Explanation struct {
	Agent string `json:"agent"`
	Tool  string `json:"tool"`
	policy.Decision
	Position load.Position `json:"position,omitzero"` // of what decided
	Matches  []Match       `json:"matches"`
	// Absent says why the tool cannot exist, or cannot be called until it is locked.
	Absent string `json:"absent,omitzero"`
	// Caveats are the other verdicts that the server's annotations, which are not known, could bring.
	Caveats []string `json:"caveats,omitempty"`
}

// A Match is a rule or guardrail that concerns the call.
type Match struct {
	policy.MatchedRule
	Position load.Position `json:"position"`
	Decides  bool          `json:"decides"`
}

// Explain judges a call as the gate would, were the config applied.
func Explain(loaded *load.Result, q Question) (*Explanation, error) {
	config := loaded.Config
	server, tool, _ := strings.Cut(policy.CanonicalTool(q.Tool), ".")
	if _, ok := config.Agents[q.Agent]; !ok {
		return nil, fmt.Errorf("the config has no agent %q%s", q.Agent, text.DidYouMean(q.Agent, slices.Collect(maps.Keys(config.Agents))))
	}
	if tool == "" || strings.Contains(tool, "*") {
		return nil, fmt.Errorf("%q is not one tool; write it as SERVER.TOOL", q.Tool)
	}
	if _, ok := config.Servers[server]; !ok {
		return nil, fmt.Errorf("the config has no server %q%s", server, text.DidYouMean(server, slices.Collect(maps.Keys(config.Servers))))
	}
	judge, err := policy.Compile(config.PolicyOf(q.Agent))
	if err != nil {
		return nil, err
	}
	s := situate(loaded, q)
	e := &Explanation{Agent: q.Agent, Tool: server + "." + tool, Decision: judge.Decide(s.call), Absent: s.absent, Caveats: s.caveats(judge)}
	e.Position = positionOf(loaded, q.Agent, e.Basis, e.Rule)
	for _, rule := range judge.Matches(s.call) {
		decides := rule.Basis == e.Basis && rule.Name == e.Rule
		e.Matches = append(e.Matches, Match{rule, positionOf(loaded, q.Agent, rule.Basis, rule.Name), decides})
	}
	return e, nil
}

// A situation is a question as the gate would meet it.
type situation struct {
	call    policy.Call
	absent  string
	assumed bool // the tool is taken to have no annotations
}

func situate(loaded *load.Result, q Question) (s situation) {
	s.call = policy.Call{Lane: q.Lane, Arguments: q.Arguments, Hints: q.Annotations}
	s.call.Server, s.call.Tool, _ = strings.Cut(policy.CanonicalTool(q.Tool), ".")
	if q.Lane == "" {
		s.call.Lane = policy.Normal
	}
	var known lockfile.Tool
	switch server, tool := loaded.Config.Servers[s.call.Server], s.call.Tool; {
	case server.IsToolbox():
		if _, ok := policy.ToolboxEffect(tool); !ok {
			s.absent = fmt.Sprintf("the toolbox has no tool %q%s", tool, text.DidYouMean(tool, slices.Collect(maps.Keys(policy.ToolboxEffects()))))
		}
	case loaded.Lock != nil && server.Pinned():
		tools := loaded.Lock.Servers[s.call.Server]
		known = tools[tool]
		if s.call.Pin = tools.Check(tool, known); s.call.Pin != policy.PinHolds {
			s.absent = fmt.Sprintf(`the lock file has no tool %q%s for %s; correct the name, or run "duduclaw lock"`,
				tool, text.DidYouMean(tool, slices.Collect(maps.Keys(tools))), s.call.Server)
		}
	default:
		s.assumed = q.Annotations == nil
	}
	if s.call.Hints == nil {
		s.call.Hints = &known.Annotations
	}
	return s
}

func (s situation) caveats(judge *policy.Judge) (caveats []string) {
	if !s.assumed {
		return nil
	}
	plain, call := judge.Decide(s.call), s.call
	for _, hints := range []policy.Hints{{Destructive: true}, {ReadOnly: true}} {
		call.Hints = &hints
		if other := judge.Decide(call); other.Verdict != plain.Verdict {
			caveats = append(caveats, fmt.Sprintf("if the server gives the tool %s, it is %s, by %s", other.EffectSource, other.Verdict, other.DecidedBy()))
		}
	}
	return caveats
}

// positionOf finds what decides on that basis. The lane and the lock have no place in the CUE.
func positionOf(loaded *load.Result, agent string, basis policy.Basis, rule string) load.Position {
	switch basis {
	case policy.ByRule:
		return loaded.Position("agents", agent, "action_rules", rule)
	case policy.ByGuardrail:
		return loaded.Position("guardrails", rule)
	case policy.ByDefault:
		return loaded.Position("agents", agent, "default_verdict")
	case policy.ByGrant:
		return loaded.Position("agents", agent, "servers")
	default:
		return load.Position{}
	}
}
