package permission

import (
	"encoding/binary"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema/policy"
)

// A sample is a tool's name that stands for all that match the same patterns.
type sample struct {
	name  string // with its server
	label string
}

// maxStates bounds the search for samples, which some sets of patterns make exponential.
const maxStates = 20_000

// samplesOf returns a name with the prefix for every combination of the
// patterns that some name matches, or nil if the search is too long. It walks
// the patterns' joint automaton, whose state is what remains of each to match.
func samplesOf(prefix string, patterns []string) (samples []sample) {
	type node struct {
		name  string
		state []remainder
	}
	var start []remainder
	for i, pattern := range patterns {
		start = enter(start, remainder{i, pattern})
	}
	for _, c := range []byte(prefix) {
		start = step(start, c)
	}
	queue := []node{{prefix, start}}
	visited, labelled := map[string]bool{}, map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		from := queue[0]
		for _, c := range nextBytes(from.state) {
			to := node{from.name + string([]byte{c}), step(from.state, c)}
			key := keyOf(to.state)
			if visited[key] {
				continue
			}
			if visited[key], queue = true, append(queue, to); len(visited) > maxStates {
				return nil
			}
			matched := matchedIn(to.state, patterns)
			if combination := strings.Join(matched, "\x00"); !labelled[combination] {
				labelled[combination], samples = true, append(samples, sample{to.name, labelFor(prefix, matched)})
			}
		}
	}
	return samples
}

// A remainder is the part of one pattern that is still to be matched.
type remainder struct {
	pattern int
	rest    string
}

// enter adds a remainder, and what is left of it if its leading * matches nothing.
func enter(state []remainder, r remainder) []remainder {
	for {
		if state = append(state, r); !strings.HasPrefix(r.rest, "*") {
			return state
		}
		r.rest = r.rest[1:]
	}
}

func step(state []remainder, c byte) (next []remainder) {
	for _, r := range state {
		switch {
		case r.rest == "":
		case r.rest[0] == '*':
			next = enter(next, r)
		case r.rest[0] == c:
			next = enter(next, remainder{r.pattern, r.rest[1:]})
		}
	}
	slices.SortFunc(next, func(a, b remainder) int {
		if a.pattern != b.pattern {
			return a.pattern - b.pattern
		}
		return len(a.rest) - len(b.rest)
	})
	return slices.Compact(next)
}

// nextBytes lists the bytes that a remainder waits for, and for all others one
// that is in no pattern, as it is never in UTF-8.
func nextBytes(state []remainder) []byte {
	next := []byte{0xff}
	for _, r := range state {
		if r.rest != "" && r.rest[0] != '*' && !slices.Contains(next, r.rest[0]) {
			next = append(next, r.rest[0])
		}
	}
	return next
}

func keyOf(state []remainder) string {
	var key []byte
	for _, r := range state {
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(r.pattern)), uint64(len(r.rest)))
	}
	return string(key)
}

func matchedIn(state []remainder, patterns []string) (matched []string) {
	for _, r := range state {
		if r.rest == "" {
			matched = append(matched, patterns[r.pattern])
		}
	}
	return matched
}

// labelFor names a combination by its narrowest patterns.
func labelFor(prefix string, matched []string) string {
	var narrowest []string
	for _, pattern := range matched {
		covers := func(other string) bool { return policy.Match(pattern, other) && !policy.Match(other, pattern) }
		if !slices.ContainsFunc(matched, covers) && !policy.Match(pattern, prefix+"*") {
			narrowest = append(narrowest, pattern)
		}
	}
	if len(narrowest) == 0 {
		return prefix + "*"
	}
	label := strings.Join(narrowest, " & ")
	if rest, anyServer := strings.CutPrefix(label, "*."); anyServer {
		return prefix + rest
	} else if !strings.HasPrefix(label, prefix) {
		return prefix + "* & " + label
	}
	return label
}
