package team

agents: {
	for region in ["americas", "europe", "asia", "oceania"] {
		"support-\(region)": _support
	}
	for area in ["api", "web", "mobile"] {
		"engineer-\(area)": _engineer
	}
	"writer-guides":     _writer
	"writer-changelog":  _writer
	"reviewer-security": _reviewer
	"reviewer-style":    _reviewer

	// A role can be added to, and never overridden.
	planner: _member & {
		action_rules: may_plan: {tool: "team.tasks_*", verdict: "allow"}
	}
}

guardrails: {
	keep_repositories: {tool: "github.delete_*", verdict: "block"}
	keep_customers: {tool: "graph.delete_*", verdict: "block"}
	no_buying: {effect: "purchase", verdict: "block"}
}
