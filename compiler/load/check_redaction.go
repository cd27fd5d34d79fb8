package load

import (
	"regexp"
	"strings"

	"duduclaw.dev/duduclaw/schema/policy"
)

func (c *checker) checkRedaction() {
	for name, agent := range c.config.Agents {
		redact := at("agents", name, "redact")
		for category, pattern := range agent.Redact.Patterns {
			if compiled, err := regexp.Compile(pattern); err != nil {
				c.errorf(redact.to("patterns", category), "%v; the syntax is RE2", err)
			} else if compiled.MatchString("") {
				c.errorf(redact.to("patterns", category), "the expression matches the empty text; use + in place of *")
			}
		}
		for tool := range agent.Redact.Restore {
			server, _, qualified := strings.Cut(policy.CanonicalTool(tool), ".")
			if _, granted := agent.Servers[server]; !strings.Contains(server, "*") && (!qualified || !granted) {
				c.errorf(redact.to("restore", tool), "write the tool as server.tool, with a server that %s is granted", name)
			}
		}
	}
}
