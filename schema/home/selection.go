package home

import (
	"path"
	"slices"
)

// Runs reports whether an agent of that name would be this host's to run.
func (s Selection) Runs(agent string) bool {
	return len(s.AgentGlobs) == 0 || slices.ContainsFunc(s.AgentGlobs, func(glob string) bool {
		matches, _ := path.Match(glob, agent) // a bad pattern was refused when it was given
		return matches
	})
}
