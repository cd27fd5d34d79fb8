//go:build !unix

package egress

import (
	"crypto/tls"
	"net/url"
)

// newDirect uses net/http's transport, as a pool of our own could not tell
// here whether an idle connection is still open.
func newDirect(dial dialFunc, tlsConfig *tls.Config) roundTripper {
	return newStandard(dial, tlsConfig, func(*url.URL) (*url.URL, error) { return nil, nil })
}
