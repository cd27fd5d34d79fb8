package permission

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
)

// A toolComparison compares the verdicts on one server's tools.
type toolComparison struct {
	*trial
	server   string
	granted  bool // before
	findings []finding
}

func (c *comparison) compareTools(before, after terms) (_ []finding, err error) {
	if before.key == after.key && c.sameLock(after.server) {
		return nil, nil
	}
	t := &toolComparison{server: after.server, granted: before.granted}
	if t.trial, err = newTrial(before, after); err != nil {
		return nil, err
	}
	lockBefore, wasLocked := c.before.Locks[t.server]
	lockAfter, isLocked := c.after.Locks[t.server]
	if before.granted && wasLocked != isLocked {
		words := map[bool]string{true: "locked", false: "not locked"}
		t.findings = append(t.findings, finding{Difference{KindServer, t.server, words[wasLocked], words[isLocked], ""}, wasLocked})
	}
	switch {
	case after.Toolbox:
		for name := range policy.ToolboxEffects() {
			t.record(t.server+"."+name, "", t.compare(policy.Call{Server: t.server, Tool: name}))
		}
	case isLocked && (wasLocked || !before.granted):
		t.compareLocked(lockBefore, lockAfter)
	default:
		t.compareUnknown(c.samplesFor(before, after))
	}
	if before.granted && !after.Toolbox {
		t.record(t.server+" resources and prompts", "", t.compareOthers(before, after))
	}
	return t.findings, nil
}

// compareLocked counts every new or changed entry as loosened, whatever its
// verdict: the gate goes by the server's annotations, not by the file's.
func (t *toolComparison) compareLocked(before, after lockfile.Tools) {
	for name, tool := range after {
		call := policy.Call{Server: t.server, Tool: name, Hints: &tool.Annotations, Lane: policy.Normal}
		switch old, known := before[name]; {
		case !t.granted || old == tool:
			t.record(t.server+"."+name, "", t.compare(call))
		case known:
			call.Hints = &old.Annotations
			was := span(t.before, call)
			call.Hints = &tool.Annotations
			t.note(name, was, span(t.after, call), "its definition changed", true)
		default:
			t.note(name, none, span(t.after, call), "new in the lock file", true)
		}
	}
	for name, tool := range before {
		if _, kept := after[name]; !kept && t.granted {
			call := policy.Call{Server: t.server, Tool: name, Hints: &tool.Annotations, Lane: policy.Normal}
			t.note(name, span(t.before, call), none, "no longer in the lock file", false)
		}
	}
}

func (t *toolComparison) note(tool, before, after, note string, loosened bool) {
	t.findings = append(t.findings, finding{Difference{KindTool, t.server + "." + tool, before, after, note}, loosened})
}

// compareUnknown covers whatever tools a server might list, with whatever annotations.
func (t *toolComparison) compareUnknown(samples []sample) {
	if samples == nil {
		t.note("*", "?", "?", "too many patterns to compare; lock the server", true)
	}
	for _, s := range samples {
		call := policy.Call{Server: t.server, Tool: strings.TrimPrefix(s.name, t.server+".")}
		with := func(hints policy.Hints) []outcome {
			call.Hints = &hints
			return t.compare(call)
		}
		plain, read, destructive := with(policy.Hints{}), with(policy.Hints{ReadOnly: true}), with(policy.Hints{Destructive: true})
		var exceptions []string
		for kind, outcomes := range map[string][]outcome{"read-only": read, "destructive": destructive} {
			if !slices.Equal(outcomes, plain) {
				exceptions = append(exceptions, kind)
				t.record(s.label, "if "+kind, outcomes)
			}
		}
		if slices.Sort(exceptions); exceptions != nil {
			t.record(s.label, "unless "+strings.Join(exceptions, " or "), plain)
		} else {
			t.record(s.label, "", plain)
		}
	}
}

func (c *comparison) samplesFor(sides ...terms) []sample {
	prefix := sides[0].server + "."
	var patterns []string
	for _, t := range sides {
		for _, r := range t.rules {
			if r.Tool != "" {
				patterns = append(patterns, r.Tool)
			}
		}
		for pattern := range t.Effects {
			patterns = append(patterns, prefix+pattern)
		}
	}
	slices.Sort(patterns)
	patterns = slices.Compact(patterns)
	key := fmt.Sprintf("%s%q", prefix, patterns)
	if _, known := c.samples[key]; !known {
		c.samples[key] = samplesOf(prefix, patterns)
	}
	return c.samples[key]
}

func (t *toolComparison) record(subject, note string, outcomes []outcome) {
	for _, o := range outcomes {
		if !t.granted {
			o.before, o.note = none, ""
		}
		joined := cmp.Or(note, o.note)
		if note != "" && o.note != "" {
			joined += "; " + o.note
		}
		t.findings = append(t.findings, finding{Difference{KindTool, subject, o.before, o.after, joined}, o.loosened})
	}
}
