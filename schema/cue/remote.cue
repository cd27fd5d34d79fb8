package schema

#Server: {
	// The endpoint of a remote server: https, or http on loopback.
	url?: #Value
	// Up to 16 headers to send with each request to the server. Sign-in requests do not get them.
	headers?: [#Text]: #Value
	// Streamable HTTP, or the HTTP+SSE of revision 2024-11-05. Unset, the first is tried and then the second.
	transport?: "http" | "sse"
	// Whether to keep open the stream on which a server of the older era speaks first. Unset, it is opened when either side declares a use for it.
	server_stream?: bool
	// Private networks that the server and its sign-in may be on, such as `"10.20.0.0/16"`.
	allow_networks?: [...#Text]
	// A PEM file of certificate authorities to trust beside the system's.
	ca_file?: #Path
	// The proxy for all of the server's requests, or `"none"`. Unset, `HTTPS_PROXY` and `NO_PROXY` decide.
	proxy?: #Value
	// How long a request may go without a message from the server before it fails; `"10m"` if unset.
	timeout?: #Duration
}

#Grant: {
	// Adds to the server's `headers`.
	headers?: [#Text]: #Value
}
