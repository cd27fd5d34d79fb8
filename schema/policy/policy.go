// Package policy decides what an agent may do. It is pure: the gate, policy
// tests, explanations and permission diffs all get their verdicts from it.
package policy

import (
	"fmt"
	"slices"
)

// A Verdict says what happens to a call.
type Verdict string

// The verdicts, loosest first.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Block Verdict = "block"
)

// StricterThan reports whether v lets less through than other.
func (v Verdict) StricterThan(other Verdict) bool { return v.strictness() > other.strictness() }

func (v Verdict) strictness() int {
	switch v {
	case Allow:
		return 0
	case Ask:
		return 1
	default:
		return 2
	}
}

func (v Verdict) valid() bool { return v == Allow || v == Ask || v == Block }

// An Effect says what a tool does to the world.
type Effect string

// The effects.
const (
	Read     Effect = "read"
	Draft    Effect = "draft"
	Modify   Effect = "modify"
	Send     Effect = "send"
	Publish  Effect = "publish"
	Purchase Effect = "purchase"
	Delete   Effect = "delete"
	Admin    Effect = "admin"
)

// Effects lists every effect, mildest first.
func Effects() []Effect {
	return []Effect{Read, Draft, Modify, Send, Publish, Purchase, Delete, Admin}
}

func (e Effect) severity() int { return slices.Index(Effects(), e) }

// A Lane is the mode that an agent runs in. The zero Lane is unknown, and
// blocks everything.
type Lane string

// The lanes.
const (
	Normal  Lane = "normal"
	Explore Lane = "explore" // reading only
)

// ParseLane reads a lane as a flag or variable gives it; empty means Normal.
func ParseLane(text string) (Lane, error) {
	switch lane := Lane(text); lane {
	case "":
		return Normal, nil
	case Normal, Explore:
		return lane, nil
	default:
		return "", fmt.Errorf("unknown lane %q: use %q or %q", text, Normal, Explore)
	}
}

// A Rule gives a verdict to an effect or to a tool pattern, never both.
type Rule struct {
	Verdict Verdict    `json:"verdict"`
	Effect  Effect     `json:"effect,omitzero"`
	Tool    string     `json:"tool,omitzero"`
	When    *Condition `json:"when,omitzero"`
}

// A Server is what a verdict needs to know about a granted server.
type Server struct {
	Effects        map[string]Effect `json:"effects,omitempty"` // by tool name or pattern
	TrustReadHints bool              `json:"trust_read_hints,omitzero"`
	Toolbox        bool              `json:"toolbox,omitzero"`
}

// A Policy is everything that binds one agent. Compile it to get verdicts.
type Policy struct {
	DefaultVerdict Verdict           `json:"default_verdict"`
	Rules          map[string]Rule   `json:"rules,omitempty"`
	Guardrails     map[string]Rule   `json:"guardrails,omitempty"`
	Servers        map[string]Server `json:"servers"`
}
