package egress

import (
	"crypto/tls"
	"net/url"
)

func newDirect(dial dialFunc, tlsConfig *tls.Config) roundTripper {
	return newStandard(dial, tlsConfig, func(*url.URL) (*url.URL, error) { return nil, nil })
}
