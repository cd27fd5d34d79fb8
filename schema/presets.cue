package presets

// A preset is a server. Where a config names one, the config's own fields
// replace the preset's, but env, headers and effects are merged by key.
presets: {
	// The built-in server.
	toolbox: {}

	// A headless browser on this machine.
	playwright: {command: "npx", args: ["-y", "@playwright/mcp@0.0.88", "--headless"]}

	// A browser in Browserbase's cloud.
	browserbase: {command: "npx", args: ["-y", "@browserbasehq/mcp@2.2.0"]}

	// The files under the server's cwd, which must not be the config directory:
	// an agent could edit its own rules there.
	filesystem: {command: "npx", args: ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", "."], cwd: "files"}

	// A knowledge graph, kept in the file that MEMORY_FILE_PATH names.
	memory: {command: "npx", args: ["-y", "@modelcontextprotocol/server-memory@2026.8.31"]}

	// The apps connected to a Zapier account.
	zapier: {url: "https://mcp.zapier.com/api/v1/connect", auth: oauth: {}}

	// The apps connected to a Composio account.
	composio: {url: "https://connect.composio.dev/mcp", auth: oauth: {}}
}
