package load

import (
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func (c *checker) checkRules() {
	for name, rule := range c.config.Guardrails {
		c.checkRule(at("guardrails", name), rule)
	}
	for agentName, agent := range c.config.Agents {
		for name, rule := range agent.ActionRules {
			c.checkRule(at("agents", agentName, "action_rules", name), rule)
		}
	}
}

func (c *checker) checkRule(path Path, rule policy.Rule) {
	if (rule.Tool == "") == (rule.Effect == "") {
		c.errorf(path, "a rule needs exactly one of tool and effect")
	}
	c.checkCondition(path.to("when"), rule.When)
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
