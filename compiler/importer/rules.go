package importer

import (
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema/policy"
)

// rules turns an entry's tool filters into rules. In clients a denial always
// wins, and here the most specific rule does, so whatever a denial could overlap
// gets no looser rule.
func (c *converter) rules() {
	e := c.entry
	deny, ask := withoutArguments(e.deny), withoutArguments(e.ask)
	overlaps := func(patterns []string, tool string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return mayOverlap(pattern, tool) })
	}
	if e.only != nil {
		c.rule(policy.Block, "*")
		verdict := c.listedVerdict()
		for _, tool := range withoutArguments(e.only) {
			switch {
			case overlaps(deny, tool):
			case overlaps(ask, tool):
				c.rule(policy.Ask, tool)
			default:
				c.rule(verdict, tool)
			}
		}
		return
	}
	for _, tool := range deny {
		c.rule(policy.Block, tool)
	}
	for _, tool := range ask {
		if tool == "*" && !slices.Contains(deny, "*") || !overlaps(deny, tool) {
			c.rule(policy.Ask, tool)
		} else if strings.Contains(tool, "*") && !slices.Contains(deny, tool) {
			c.rule(policy.Block, tool)
		}
	}
}

// listedVerdict is for the tools of an allow-list. A rule that names a tool
// outranks the agent's broader rules, so it must not undo them unseen.
func (c *converter) listedVerdict() policy.Verdict {
	agent := c.draft.Base.Agents[c.target.Agent]
	restricted := agent.DefaultVerdict != "" && agent.DefaultVerdict != policy.Allow
	for _, rule := range agent.ActionRules {
		restricted = restricted || rule.Verdict != policy.Allow && (rule.Tool == "" || mayOverlap(policy.CanonicalTool(rule.Tool), c.name+".*"))
	}
	if !restricted {
		return policy.Allow
	}
	c.note("the tools of its allow-list ask first, because allowing them by name would override the agent's other rules")
	return policy.Ask
}

func (c *converter) rule(verdict policy.Verdict, tool string) {
	label := tool
	if tool == "*" {
		label = "all"
	}
	c.draft.Rule(c.target.Agent, c.name+"_"+string(verdict)+"_"+label, policy.Rule{Verdict: verdict, Tool: c.name + "." + tool})
}

// withoutArguments reads "tool(arguments)" as the tool, and drops repeats.
func withoutArguments(tools []string) (names []string) {
	seen := map[string]bool{"": true}
	for _, tool := range tools {
		name, _, _ := strings.Cut(strings.ReplaceAll(tool, "?", "*"), "(")
		if name = strings.TrimSpace(name); !seen[name] {
			names, seen[name] = append(names, name), true
		}
	}
	return names
}

// mayOverlap reports whether some tool could fit both patterns.
func mayOverlap(a, b string) bool {
	startA, _, wildA := strings.Cut(a, "*")
	startB, _, wildB := strings.Cut(b, "*")
	if !wildA || !wildB {
		return policy.Match(a, b) || policy.Match(b, a)
	}
	endA, endB := a[strings.LastIndex(a, "*")+1:], b[strings.LastIndex(b, "*")+1:]
	return (strings.HasPrefix(startA, startB) || strings.HasPrefix(startB, startA)) && (strings.HasSuffix(endA, endB) || strings.HasSuffix(endB, endA))
}
