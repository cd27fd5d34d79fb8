package schema

#Config: {
	// Where `search` and `add` look for servers.
	registry?: #Registry
}

// A registry lists MCP servers.
#Registry: {
	// The base URL of a private registry. The default is the official one.
	url?: #Text
	// Private networks that the registry may be on, such as `"10.20.0.0/16"`.
	allow_networks?: [...#Text]
	// A PEM file of certificate authorities to trust beside the system's.
	ca_file?: #Path
}
