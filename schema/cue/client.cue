package schema

#Agent: {
	// The kind of MCP client that plays the agent.
	runtime?: #Text
	// The directory that the agent works in. Its client's file is written there too.
	workspace?: #Path
	// The client's file, where that is not the usual one in the workspace.
	client_file?: #Path
	// Entries of the client's file that apply takes over or removes, after keeping a sealed copy of the file.
	replaces?: [string]: {}
}
