package load

import (
	"maps"
	"slices"
	"strings"
	"time"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

func (c *checker) checkAutomation() {
	samples, explorers := c.sampleEvents(slices.Collect(maps.Keys(c.config.Agents))...), schema.Set{}
	for name, automation := range c.config.Automations {
		path := at("automations", name)
		c.checkAction(path, automation)
		lanes := c.checkTrigger(path.to("when"), automation.When, samples)
		if _, agent, _ := automation.Action(); lanes[policy.Explore] && c.declared["agents"][agent] {
			explorers[agent] = struct{}{}
		}
	}
	for agent := range explorers {
		if runtime := c.config.Agents[agent].Runtime; !runtime.CanExplore() {
			c.warnf(at("agents", agent, "runtime"), "events run this agent in the explore lane, which this runtime cannot be held to, so those runs fail; choose another runtime")
		} else if !c.canExplore(agent) {
			c.warnf(at("agents", agent), `events run this agent in the explore lane, where it has no read tool; set trust_read_hints or effects on one of its servers`)
		}
	}
	for name, agent := range c.config.Agents {
		for title, responsibility := range agent.Responsibilities {
			c.checkResponsibility(at("agents", name, "responsibilities", title), name, responsibility)
		}
		c.checkDelegation(name, agent)
	}
	c.checkAtLeast(at("work", "timeout"), c.config.Work.Timeout, time.Second, "1s")
	c.checkAtLeast(at("work", "approval_timeout"), c.config.Work.ApprovalTimeout, time.Second, "1s")
}

func (c *checker) checkAction(path Path, automation schema.Automation) {
	checkFields := func(path Path, template schema.Template) {
		template.Expand(func(field []string) string {
			c.checkEventField(path, strings.Join(field, "."))
			return ""
		})
	}
	switch {
	case count(automation.Delegate != nil, automation.RunSkill != nil, automation.Notify != nil) != 1:
		c.errorf(path, "an automation needs exactly one of delegate, run_skill and notify; write an automation for each action")
	case automation.Delegate != nil:
		checkFields(path.to("delegate", "prompt"), automation.Delegate.Prompt)
	case automation.Notify != nil:
		checkFields(path.to("notify", "text"), automation.Notify.Text)
	}
}

func (c *checker) checkEventField(path Path, field string) {
	if field != "" && !strings.HasPrefix(field, "data.") && !slices.Contains(schema.EventFields(), field) {
		c.errorf(path, "an event has no field %q%s; it has %s, and what the server sent is under data",
			field, c.didYouMean(field, slices.Values(schema.EventFields())), strings.Join(schema.EventFields(), ", "))
	}
}

func (c *checker) checkEventFields(path Path, condition policy.Condition) {
	c.checkEventField(path.to("field"), condition.Field)
	for key, parts := range map[string][]policy.Condition{"all": condition.All, "any": condition.Any} {
		for i, part := range parts {
			c.checkEventFields(path.to(key).index(i), part)
		}
	}
}

// sampleEvents gives, by lane, the events of those agents' subscriptions, with data that settles no condition.
func (c *checker) sampleEvents(agents ...string) map[policy.Lane][][]byte {
	samples := map[policy.Lane][][]byte{}
	for _, agent := range agents {
		for name, subscription := range c.config.Agents[agent].Subscriptions {
			event := schema.Event{Server: subscription.Server, Name: subscription.Event, Agent: agent, Subscription: name, Lane: policy.Explore, Data: []byte("null")}
			if subscription.Lane == policy.Normal {
				event.Lane = policy.Normal
			}
			for _, event.Suspicious = range []bool{false, true} {
				samples[event.Lane] = append(samples[event.Lane], event.Document())
			}
		}
	}
	return samples
}

// checkTrigger checks a condition on events, and returns the lanes in which one may match it.
func (c *checker) checkTrigger(path Path, when *policy.Condition, samples map[policy.Lane][][]byte) map[policy.Lane]bool {
	mayMatch := func([]byte) bool { return true }
	if found := len(c.found); when != nil {
		c.checkCondition(path, when)
		c.checkEventFields(path, *when)
		matcher, err := when.Compile()
		if err != nil || len(c.found) > found {
			return nil
		}
		mayMatch = func(event []byte) bool { return matcher.Match(event) != policy.False }
	}
	lanes := map[policy.Lane]bool{}
	for lane, events := range samples {
		lanes[lane] = slices.ContainsFunc(events, mayMatch)
	}
	if !lanes[policy.Explore] && !lanes[policy.Normal] && len(c.incomplete) == 0 {
		c.warnf(path, "no subscription's events can match this; correct it, or add the subscription")
	}
	return lanes
}

// canExplore reports whether the agent may have a tool that the explore lane admits.
func (c *checker) canExplore(agent string) bool {
	declared := c.config.PolicyOf(agent)
	judge, err := policy.Compile(declared)
	if err != nil {
		return true // reported already
	}
	for name, server := range declared.Servers {
		for tool, hints := range c.likelyTools(name, server, declared.Rules) {
			if judge.Loosest(policy.Call{Server: name, Tool: tool, Hints: &hints, Lane: policy.Explore}).Verdict != policy.Block {
				return true
			}
		}
	}
	return false
}

// likelyTools are a server's tools where we know them, and otherwise those that the config hints at.
func (c *checker) likelyTools(name string, server policy.Server, rules map[string]policy.Rule) map[string]policy.Hints {
	tools := map[string]policy.Hints{}
	switch {
	case server.Toolbox:
		for tool := range policy.ToolboxEffects() {
			tools[tool] = policy.Hints{}
		}
	case c.lock != nil && len(c.lock.Servers[name]) > 0:
		for tool, locked := range c.lock.Servers[name] {
			tools[tool] = locked.Annotations
		}
	default:
		tools["*"] = policy.Hints{ReadOnly: true}
		for tool := range server.Effects {
			tools[tool] = tools["*"]
		}
		for _, rule := range rules {
			_, tool, _ := strings.Cut(policy.CanonicalTool(rule.Tool), ".")
			tools[tool] = tools["*"]
		}
	}
	return tools
}

func (c *checker) checkResponsibility(path Path, agent string, r schema.Responsibility) {
	if r.Schedule == nil && r.When == nil {
		c.errorf(path, "nothing would wake this; give it a schedule, a when, or both")
	}
	if r.Schedule != nil {
		if _, err := r.Schedule.Next(time.Now()); err != nil {
			c.errorf(path.to("schedule"), "%v", err)
		}
	}
	if r.When != nil {
		if lanes := c.checkTrigger(path.to("when"), r.When, c.sampleEvents(agent)); lanes[policy.Explore] && !lanes[policy.Normal] {
			c.warnf(path.to("when"), `only explore-lane events match this, and they wake no responsibility; set lane: "normal" on the subscription`)
		}
	}
	if end, err := r.End(); err != nil {
		c.errorf(path.to("stop_at"), "%v", err)
	} else if time.Now().After(end) {
		c.warnf(path.to("stop_at"), "this has passed, so the responsibility wakes no more; move the date, or remove it")
	}
	c.checkAtLeast(path.to("min_wake_interval"), r.MinWakeInterval, schema.MinWakeInterval, "5m")
	c.checkAtLeast(path.to("timeout"), r.Timeout, time.Second, "1s")
}

func (c *checker) checkDelegation(name string, agent schema.Agent) {
	if len(agent.DelegatesTo) == 0 {
		return
	}
	for server := range agent.Servers {
		if c.config.Servers[server].IsToolbox() {
			return
		}
	}
	c.warnf(at("agents", name, "delegates_to"), `this agent has no send_to_agent to use this with; grant it a server with preset: "toolbox"`)
}

func (c *checker) checkAtLeast(path Path, duration *schema.Duration, least time.Duration, written string) {
	if duration != nil && time.Duration(*duration) < least {
		c.errorf(path, "this must be at least %q", written)
	}
}
