package schema

// Remote says how to reach a server over HTTP.
type Remote struct {
	URL           Value            `json:"url,omitzero"`
	Headers       map[string]Value `json:"headers,omitempty"`
	Transport     Transport        `json:"transport,omitzero"`
	ServerStream  *bool            `json:"server_stream,omitzero"` // nil: open it when it is of use
	AllowNetworks []string         `json:"allow_networks,omitempty"`
	CAFile        string           `json:"ca_file,omitzero"`
	Proxy         Value            `json:"proxy,omitzero"` // unset: the proxy variables decide
}

// NoProxy, as a server's proxy, means that the proxy variables are ignored.
const NoProxy = "none"

// A Transport is the HTTP binding of a remote server.
type Transport string

// The transports.
const (
	TransportHTTP Transport = "http" // Streamable HTTP
	TransportSSE  Transport = "sse"  // HTTP+SSE, of revision 2024-11-05
)
