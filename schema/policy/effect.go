package policy

import "cmp"

// Hints are the annotations of a listed tool that bear on its effect.
type Hints struct {
	ReadOnly    bool `json:"readOnlyHint,omitzero"`
	Destructive bool `json:"destructiveHint,omitzero"`
}

// An EffectSource says where a tool's effect came from.
type EffectSource string

// The sources of an effect, in the order in which they are consulted.
const (
	FromEffectsMap      EffectSource = "effects"
	FromToolbox         EffectSource = "toolbox"
	FromDestructiveHint EffectSource = "destructiveHint"
	FromReadOnlyHint    EffectSource = "readOnlyHint"
	FromDefault         EffectSource = "default"
	// Unclassified is the source for a tool that its server does not list.
	Unclassified EffectSource = "unclassified"
)

// Classify gives the effect of a tool. Hints are nil for an unlisted tool.
func (s Server) Classify(tool string, hints *Hints) (Effect, EffectSource) {
	if effect, ok := s.declaredEffect(tool); ok {
		return effect, FromEffectsMap
	}
	switch {
	case s.Toolbox:
		if effect, ok := ToolboxEffect(tool); ok {
			return effect, FromToolbox
		}
		return Modify, Unclassified
	case hints == nil:
		return Modify, Unclassified
	case hints.Destructive:
		return Delete, FromDestructiveHint
	case hints.ReadOnly && s.TrustReadHints:
		return Read, FromReadOnlyHint
	default:
		return Modify, FromDefault
	}
}

// declaredEffect prefers the exact name, then the most specific pattern, then
// the graver effect, so that the map's order cannot matter.
func (s Server) declaredEffect(tool string) (Effect, bool) {
	if effect, ok := s.Effects[tool]; ok {
		return effect, true
	}
	best, bestLiterals := Effect(""), -1
	for pattern, effect := range s.Effects {
		if !Match(pattern, tool) {
			continue
		}
		if n := literals(pattern); cmp.Or(n-bestLiterals, effect.severity()-best.severity()) > 0 {
			best, bestLiterals = effect, n
		}
	}
	return best, bestLiterals >= 0
}

// graverThanModify reports whether the rule for modify stands in when e has none.
func (e Effect) graverThanModify() bool { return e.severity() > Modify.severity() }
