package team

name: "team"

secrets: {
	github_read_token: env:  "GITHUB_READ_TOKEN"
	github_write_token: env: "GITHUB_WRITE_TOKEN"
}

servers: {
	// The handbook, in ./docs.
	docs: {
		command: "npx"
		args: ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", "docs"]
		trust_read_hints: true
	}

	// What the team knows about its customers.
	graph: {
		command: "npx"
		args: ["-y", "@modelcontextprotocol/server-memory@2026.8.31"]
		trust_read_hints: true
	}

	// Locking this one takes your token: remove pin, and run "duduclaw lock".
	github: {
		url: "https://api.githubcopilot.com/mcp/"
		auth: bearer: secret: "github_read_token"
		pin: false
		effects: {
			"get_*":            "read"
			"list_*":           "read"
			"search_*":         "read"
			"delete_*":         "delete"
			merge_pull_request: "publish"
		}
	}

	team: preset: "toolbox"
}
