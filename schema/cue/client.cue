package schema

#Agent: {
	// The kind of MCP client that plays the agent; `"claude"` if unset. `"openai-compat"` is built in.
	runtime?: "claude" | "codex" | "gemini" | "opencode" | "grok" | "antigravity" | "cursor" | "vscode" | "claude-desktop" | "openai-compat"
	// The directory that the agent works in. Its client's file is written there too.
	workspace?: #Path
	// The client's file, where that is not the usual one in the workspace.
	client_file?: #Path
	// Entries of the client's file that apply takes over or removes, after keeping a sealed copy of the file.
	replaces?: [string]: {}
	// Whether the client may search and fetch the web in the explore lane, which can carry data out.
	explore_web?: bool
	// The model of an `"openai-compat"` agent.
	model?: #Model
}

// A model behind a chat-completions endpoint, hosted or local.
#Model: {
	// What comes before `/chat/completions`: https, or http on loopback.
	base_url!: #Value
	// The model's name at that endpoint.
	name!: #Text
	// The key, sent as a bearer token.
	api_key?: #SecretReference
	// How often the model may be asked in one run; 20 if unset.
	max_turns?: int & >=1 & <=1000 @want("a number of turns from 1 to 1000")
	// Private networks that the endpoint may be on, such as `"10.20.0.0/16"`.
	allow_networks?: [...#Text]
	// A PEM file of certificate authorities to trust beside the system's.
	ca_file?: #Path
}
