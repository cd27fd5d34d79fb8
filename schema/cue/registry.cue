package schema

#Config: {
	// Where `search` and `add` look for servers.
	registry?: #Registry
}

// A registry lists MCP servers.
#Registry: {
	// The registry's base URL.
	url?: #Text
}
