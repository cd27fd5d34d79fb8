package schema

#Agent: {
	// The kind of MCP client that plays the agent.
	runtime?: #Text
	// The directory that the agent works in. Its client's file is written there too.
	workspace?: #Path
}
