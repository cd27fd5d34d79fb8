package load

import (
	"fmt"
	"maps"
	"strings"

	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func (c *checker) checkRules() {
	guardsModify := false
	for _, rule := range c.config.Guardrails {
		guardsModify = guardsModify || rule.Effect == policy.Modify
	}
	for name, rule := range c.config.Guardrails {
		path := at("guardrails", name)
		c.checkRule(path, rule)
		// A guardrail for an effect keeps the one for modify from standing in.
		if rule.Verdict == policy.Allow && (rule.Tool != "" || !guardsModify) {
			c.errorf(path.to("verdict"), `a guardrail only tightens, so "allow" can never apply; use "ask" or "block", or move the rule to an agent's action_rules`)
		}
	}
	for agentName, agent := range c.config.Agents {
		grantsKnown := len(agent.Servers) > 0 && (len(c.incomplete) == 0 || !c.incomplete[at("agents", agentName, "servers").String()])
		for name, rule := range agent.ActionRules {
			path := at("agents", agentName, "action_rules", name)
			// Only a warning, so that taking a grant away always takes effect.
			if c.checkRule(path, rule) && grantsKnown && !reaches(rule.Tool, agent.Servers) {
				c.warnf(path.to("tool"), "this rule can never apply, as the agent was not granted that server; grant it, or remove the rule")
			}
		}
	}
}

// checkRule reports whether the rule names a tool, and soundly.
func (c *checker) checkRule(path Path, rule policy.Rule) bool {
	if rule.When != nil {
		c.checkCondition(path.to("when"), rule.When)
	}
	if (rule.Tool == "") == (rule.Effect == "") {
		c.errorf(path, "a rule needs exactly one of tool and effect")
		return false
	}
	return rule.Tool != "" && c.checkTool(path.to("tool"), rule.Tool)
}

// checkTool reports a tool or pattern that can match nothing.
func (c *checker) checkTool(path Path, written string) bool {
	pattern := policy.CanonicalTool(written)
	server, tool, dotted := strings.Cut(pattern, ".")
	switch {
	case strings.ContainsAny(pattern, "?[]{}|^$"):
		c.errorf(path, "this can never match: * is the only wildcard; write a rule for each tool")
	case c.declared["servers"][server] && tool == "":
		c.errorf(path, "this can never match; for every tool of that server, write %q", server+".*")
	case reaches(pattern, c.declared["servers"]):
		if !strings.Contains(pattern, "*") {
			c.checkToolName(path, server, tool)
		}
		return true
	case dotted && !strings.Contains(server, "*"):
		c.checkName(path, "servers", server)
	default:
		c.errorf(path, "this can never match; write a tool as server.tool, %s", c.respellTool(pattern))
	}
	return false
}

// respellTool guesses at a tool that has no dot. The gateway and some clients show SERVER__TOOL.
func (c *checker) respellTool(pattern string) string {
	for _, separator := range []string{"__", "/", ":"} {
		if server, tool, found := strings.Cut(pattern, separator); found && c.declared["servers"][server] {
			return fmt.Sprintf("here %q", server+"."+tool)
		}
	}
	return fmt.Sprintf("or as %q for any server", "*."+pattern)
}

// reaches reports whether a pattern could match a tool of one of the servers.
func reaches[T any](written string, servers map[string]T) bool {
	prefix, _, wild := strings.Cut(policy.CanonicalTool(written), "*")
	if server, _, dotted := strings.Cut(prefix, "."); dotted {
		_, ok := servers[server]
		return ok
	}
	for server := range servers {
		if wild && strings.HasPrefix(server, prefix) {
			return true
		}
	}
	return wild && prefix == ""
}

func (c *checker) checkToolName(path Path, server, tool string) {
	if c.config.Servers[server].IsToolbox() {
		if _, ok := policy.ToolboxEffect(tool); !ok {
			c.errorf(path, `the toolbox has no tool %q; "duduclaw tools AGENT" lists those that it has`, tool)
		}
		return
	}
	if c.lock == nil || !c.config.Servers[server].Pinned() {
		return
	}
	// Only a warning: another account may be offered the tool.
	if tools := c.lock.Servers[server]; len(tools) > 0 && tools[tool].Digest == "" {
		c.warnf(path, `the lock file has no such tool%s; correct the name, or run "duduclaw lock"`, c.didYouMean(tool, maps.Keys(tools)))
	}
}

// checkCondition checks a `when`, which may be nil, and makes the paths of `under` absolute.
func (c *checker) checkCondition(path Path, condition *policy.Condition) {
	if condition == nil {
		return
	}
	found := len(c.found)
	for i := range condition.All {
		c.checkCondition(path.to("all").index(i), &condition.All[i])
	}
	for i := range condition.Any {
		c.checkCondition(path.to("any").index(i), &condition.Any[i])
	}
	if root, ok := rawjson.Text(condition.Value); ok && root != "" && condition.Op == policy.OpUnder {
		condition.Value = rawjson.Quote(c.expandPath(path.to("value"), root))
	}
	if _, err := condition.Compile(); err != nil && len(c.found) == found {
		c.errorf(path, "%v", err)
	}
}
