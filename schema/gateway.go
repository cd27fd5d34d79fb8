package schema

import (
	"net/netip"
	"strings"
)

// DefaultBind is where the gateway listens unless it is told otherwise.
const DefaultBind = "127.0.0.1:8765"

// Gateway configures the HTTP endpoint.
type Gateway struct {
	Bind           string   `json:"bind,omitzero"`
	PublicBaseURL  string   `json:"public_base_url,omitzero"`
	AllowedOrigins []string `json:"allowed_origins,omitempty"`
	AllowedHosts   []string `json:"allowed_hosts,omitempty"`
	TLS            TLS      `json:"tls,omitzero"`
	WebhookRate    *int     `json:"webhook_rate,omitzero"`
	PollFloor      Duration `json:"poll_floor,omitzero"`
}

// TLS names the gateway's certificate. The zero TLS means plain HTTP.
type TLS struct {
	CertFile string `json:"cert_file"`
	KeyFile  string `json:"key_file"`
}

// IsLoopbackHost reports whether a host, without port or brackets, is "localhost" or a loopback
// address. It is for names that we answer to, and so takes fewer than reach.IsLoopback.
func IsLoopbackHost(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
