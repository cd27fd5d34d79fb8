package importer

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"duduclaw.dev/duduclaw/schema/policy"
)

// rules turns an entry's tool filters into rules. In clients a denial always
// wins, and here the most specific rule does, so whatever a denial could overlap
// gets no looser rule.
func (c *converter) rules() {
	e := c.entry
	deny, ask := withoutArguments(e.deny), withoutArguments(e.ask)
	if lost := slices.DeleteFunc(slices.Clone(e.exceptions), func(tool string) bool { return !overlaps(deny, tool) && !overlaps(ask, tool) }); len(lost) > 0 {
		c.note("not carried over: the exceptions for %s; allow them with rules of your own", strings.Join(lost, ", "))
	}
	if e.only != nil {
		c.allowList(deny, ask)
		return
	}
	for _, tool := range deny {
		if c.looserRule(tool) != "" {
			c.guardrail(policy.Block, tool)
		} else {
			c.rule(policy.Block, tool)
		}
	}
	for _, tool := range ask {
		switch {
		case c.agentGives(policy.Block, tool) || c.looserRule(tool) != "":
			c.guardrail(policy.Ask, tool)
		case tool == "*" && !slices.Contains(deny, "*") || !overlaps(deny, tool):
			c.rule(policy.Ask, tool)
		case strings.Contains(tool, "*") && !slices.Contains(deny, tool):
			c.rule(policy.Block, tool)
		}
	}
}

// allowList blocks the server and opens the listed tools, each no wider than the agent's own rules would.
func (c *converter) allowList(deny, ask []string) {
	c.rule(policy.Block, "*")
	var blocked, asking []string
	for _, tool := range withoutArguments(c.entry.only) {
		switch {
		case overlaps(deny, tool):
		case c.agentGives(policy.Block, tool):
			blocked = append(blocked, tool)
		case overlaps(ask, tool):
			c.rule(policy.Ask, tool)
		case c.agentGives(policy.Ask, tool):
			c.rule(policy.Ask, tool)
			asking = append(asking, tool)
		default:
			c.rule(policy.Allow, tool)
		}
	}
	if blocked != nil {
		c.note("blocked, though on its allow-list: %s; allowing a tool by name would override what the agent blocks, so add a rule for each that you trust", strings.Join(blocked, ", "))
	}
	if asking != nil {
		c.note("asks first, though on its allow-list: %s; allowing a tool by name would override the agent's other rules", strings.Join(asking, ", "))
	}
}

// agentGives reports whether the agent's own default or rules could give a tool that
// verdict, which a new rule that names the tool would outrank.
func (c *converter) agentGives(verdict policy.Verdict, tool string) bool {
	agent := c.draft.Base.Agents[c.target.Agent]
	for _, rule := range agent.ActionRules {
		// An imported server declares no effects and its hints are not trusted, which leaves these two.
		concerns := rule.Effect == policy.Modify || rule.Effect == policy.Delete || rule.Tool != "" && mayOverlap(policy.CanonicalTool(rule.Tool), c.name+"."+tool)
		if rule.Verdict == verdict && (concerns || rule.Effect == policy.Read && tool == "*") { // resources are reads under server.*
			return true
		}
	}
	return agent.DefaultVerdict == verdict
}

// looserRule names a rule of the agent that could outrank a new one for a pattern, and does not block.
func (c *converter) looserRule(pattern string) string {
	rules, pattern := c.draft.Base.Agents[c.target.Agent].ActionRules, c.name+"."+pattern
	literals := func(pattern string) int { return utf8.RuneCountInString(strings.ReplaceAll(pattern, "*", "")) }
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		tool := policy.CanonicalTool(rules[name].Tool)
		if strings.Contains(pattern, "*") && rules[name].Verdict != policy.Block && mayOverlap(tool, pattern) && literals(tool) >= literals(pattern) {
			return name
		}
	}
	return ""
}

// refuseLeakyAllowList leaves out an entry whose unlisted tools no rule could keep shut.
func (c *converter) refuseLeakyAllowList() {
	if name := c.looserRule("*"); name != "" && c.entry.only != nil && !c.entry.off {
		c.refuse("the agent's rule %s would open tools that its allow-list leaves out; import it for a new agent, or have that rule name its server", name)
	}
}

// guardrail stands in for a rule where rank would matter, as it only ever tightens.
func (c *converter) guardrail(verdict policy.Verdict, tool string) {
	c.draft.Guardrail(c.named(verdict, tool))
	c.note("its %s for %s is a guardrail, so that it and the agent's own rules both hold", verdict, tool)
}

func (c *converter) rule(verdict policy.Verdict, tool string) {
	name, rule := c.named(verdict, tool)
	c.draft.Rule(c.target.Agent, name, rule)
}

func (c *converter) named(verdict policy.Verdict, tool string) (string, policy.Rule) {
	label := tool
	if tool == "*" {
		label = "all"
	}
	return c.name + "_" + string(verdict) + "_" + label, policy.Rule{Verdict: verdict, Tool: c.name + "." + tool}
}

func overlaps(patterns []string, tool string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return mayOverlap(pattern, tool) })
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
