package team

// A field that starts with _ is a helper, and no part of the config.

// Everyone reads the handbook and keeps notes. Anything else needs a rule.
_member: {
	servers: {docs: {}, team: {}}
	default_verdict: "block"
	action_rules: {
		may_read: {effect: "read", verdict: "allow"}
		may_remember: {tool: "team.memory_store", verdict: "allow"}
	}
}

_support: _member & {
	servers: graph: {}
	action_rules: {
		may_note: {tool: "graph.add_observations", verdict: "allow"}
		ask_to_create: {tool: "graph.create_*", verdict: "ask"}
	}
	redact: profiles: {email: {}, card: {}}
}

_writer: _member & {
	action_rules: {
		ask_to_edit: {tool: "docs.edit_file", verdict: "ask"}
		own_drafts: {tool: "docs.write_file", when: {field: "path", op: "under", value: "docs/drafts"}, verdict: "allow"}
	}
}

_reviewer: _member & {
	servers: github: {}
}

_engineer: _member & {
	servers: github: auth: bearer: secret: "github_write_token"
	action_rules: {
		own_repositories: {tool: "github.create_*", when: {field: "owner", op: "eq", value: "acme"}, verdict: "allow"}
		ask_to_merge: {tool: "github.merge_pull_request", verdict: "ask"}
	}
}
