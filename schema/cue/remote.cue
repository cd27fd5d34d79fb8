package schema

#Server: {
	// The endpoint of a remote server.
	url?: #Value
	// Headers to send with each request.
	headers?: [#Text]: #Value
	// Streamable HTTP, or the older HTTP+SSE.
	transport?: "http" | "sse"
	// Whether to open the stream on which the server speaks first.
	server_stream?: bool
	// Private networks that the server may be on, in CIDR notation.
	allow_networks?: [...#Text]
	// A PEM file of further certificate authorities to trust.
	ca_file?: #Path
}

#Grant: {
	// Adds to the server's `headers`.
	headers?: [#Text]: #Value
}
