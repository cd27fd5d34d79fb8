package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Remote says how to reach a server over HTTP.
type Remote struct {
	URL           Value            `json:"url,omitzero"`
	Headers       map[string]Value `json:"headers,omitempty"`
	Transport     Transport        `json:"transport,omitzero"`
	ServerStream  *bool            `json:"server_stream,omitzero"` // nil: open it when it is of use
	AllowNetworks []string         `json:"allow_networks,omitempty"`
	CAFile        string           `json:"ca_file,omitzero"`
	Proxy         Value            `json:"proxy,omitzero"`   // unset: the proxy variables decide
	Timeout       Duration         `json:"timeout,omitzero"` // how long a request may go without news
}

// NoProxy is the proxy of a server for which the proxy variables are ignored.
const NoProxy = "none"

// A Transport is the HTTP binding of a remote server.
type Transport string

// The transports.
const (
	TransportHTTP Transport = "http" // Streamable HTTP
	TransportSSE  Transport = "sse"  // HTTP+SSE, of revision 2024-11-05
)

// MaxHeaders is how many extra headers a server may have.
const MaxHeaders = 16

// CheckHeaderName says why a server cannot have an extra header of that name.
func CheckHeaderName(name string) error {
	ours := []string{"host", "content-length", "content-type", "accept", "accept-encoding", "last-event-id", "cookie", "connection", "transfer-encoding"}
	lower := strings.ToLower(name)
	family, _, dashed := strings.Cut(lower, "-")
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q is not a header name; use letters, digits and dashes, with no colon or space", name)
	case lower == "authorization":
		return fmt.Errorf(`duduclaw sets %s itself; write auth: bearer: secret: "NAME" instead`, name)
	case slices.Contains(ours, lower), dashed && slices.Contains([]string{"mcp", "proxy", "sec"}, family):
		return fmt.Errorf("%s belongs to the transport and cannot be declared; remove it", name)
	}
	return nil
}

// CheckHeaderValue says why text cannot be sent in a header, without quoting it.
func CheckHeaderValue(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return errors.New("the value has a control or non-ASCII character, which a header cannot carry; remove it")
	}
	return nil
}
