package policy

import "fmt"

// A Call is what a verdict is about.
type Call struct {
	Server    string
	Tool      string
	Hints     *Hints // nil if the server does not list the tool
	Pin       Pin
	Lane      Lane
	Arguments []byte // a JSON object, or nil
}

// A Pin says how a tool stands with the lock file.
type Pin string

// The states of a pin.
const (
	PinHolds   Pin = ""        // as locked, or the server is not locked
	PinMissing Pin = "missing" // the lock file lacks the tool
	PinChanged Pin = "changed" // its definition differs from the locked one
)

// A Basis is the kind of thing that decided a verdict.
type Basis string

// The bases of a verdict.
const (
	ByRule      Basis = "rule"
	ByGuardrail Basis = "guardrail"
	ByDefault   Basis = "default_verdict"
	ByLock      Basis = "lock"
	ByLane      Basis = "lane"
	ByGrant     Basis = "grant" // the agent was not granted the server
)

// A Decision is a verdict with its grounds.
type Decision struct {
	Verdict      Verdict      `json:"verdict"`
	Effect       Effect       `json:"effect,omitzero"`
	EffectSource EffectSource `json:"effect_source,omitzero"`
	Basis        Basis        `json:"basis"`
	Rule         string       `json:"rule,omitzero"` // for ByRule and ByGuardrail
}

// DecidedBy names the grounds of the decision, to follow the word "by".
func (d Decision) DecidedBy() string {
	switch d.Basis {
	case ByRule, ByGuardrail:
		return fmt.Sprintf("%s %q", d.Basis, d.Rule)
	case ByLock:
		return "the lock file"
	case ByLane:
		return "the lane"
	case ByGrant:
		return "the lack of a grant"
	default:
		return "default_verdict"
	}
}

// A MatchedRule is a rule or guardrail that concerns a call.
type MatchedRule struct {
	Name  string `json:"name"`
	Basis Basis  `json:"basis"`
	Rule  Rule   `json:"rule"`
	When  Truth  `json:"when"` // True for a rule with no condition
}
