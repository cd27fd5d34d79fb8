package load

import (
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

func (c *checker) checkTests() {
	for title, test := range c.config.Tests {
		switch path := at("tests", title); {
		case test.Event == nil && test.Fires == nil:
			c.checkVerdictTest(path, test)
		case test.Event == nil || test.Fires == nil:
			c.errorf(path, "a test of automations needs both event and fires; write fires: [] for an event that must fire none")
		case test.Agent != "" || test.Tool != "" || test.Expect != "" || test.Arguments != nil || test.Annotations != nil || test.Lane != "":
			c.errorf(path, "a test is about a call or an event, and this has fields of both; put agent_id and lane inside event")
		}
	}
}

func (c *checker) checkVerdictTest(path Path, test schema.Test) {
	if test.Agent == "" || test.Tool == "" || test.Expect == "" {
		c.errorf(path, "a test needs all of agent, tool and expect")
		return
	}
	if test.Agent != schema.EveryAgent {
		c.checkName(path.to("agent"), "agents", test.Agent)
	}
	server, tool, _ := strings.Cut(policy.CanonicalTool(test.Tool), ".")
	if tool == "" || strings.Contains(test.Tool, "*") {
		c.errorf(path.to("tool"), "a test is about one tool; write it as server.tool, with no *")
	} else {
		c.checkName(path.to("tool"), "servers", server)
	}
}
