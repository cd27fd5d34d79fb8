// Package egress makes the HTTP clients through which duduclaw reaches the
// network. They connect only where package reach allows, judged on the address
// that is dialled.
package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

// Options describe one destination and the way to it.
type Options struct {
	// URL is the one that the operator declared. The client also reaches other
	// public https URLs, and loopback only if this one is on loopback.
	URL           string
	AllowNetworks []string
	CAFile        string // PEM certificates, trusted beside the system's
	Proxy         string // a URL, schema.NoProxy, or "" for the proxy variables

	// Lookup and Dial replace the system's resolver and dialer. Dial is given
	// an address that has passed the guard, or that of the proxy.
	Lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// ForServer returns the client for every request made on a server's behalf.
func ForServer(server schema.Remote, secrets schema.SecretValues) (*http.Client, error) {
	declared, err := secrets.Resolve(server.URL)
	if err != nil {
		return nil, err
	}
	proxy, err := secrets.Resolve(server.Proxy)
	if err != nil {
		return nil, err
	}
	return NewClient(Options{URL: declared, AllowNetworks: server.AllowNetworks, CAFile: server.CAFile, Proxy: proxy})
}

// NewClient returns a guarded client. It limits the time to connect but not
// that of a request, so give each a context. net/http puts the whole URL in
// its errors: call Do, or pass them through Scrub.
func NewClient(options Options) (*http.Client, error) {
	declared, rules, err := reach.Declare(options.URL, options.AllowNetworks)
	if err != nil {
		return nil, err
	}
	tlsConfig, err := trusting(options.CAFile)
	if err != nil {
		return nil, err
	}
	proxy, err := chooseProxy(options.Proxy)
	if err != nil {
		return nil, err
	}
	guard := newGuard(rules, declared.Hostname(), options)
	return &http.Client{
		CheckRedirect: checkRedirect,
		Transport: &transport{
			guard:   guard,
			proxy:   proxy,
			direct:  newDirect(guard.dial, tlsConfig),
			proxied: newStandard(guard.dialUnchecked, tlsConfig, proxy),
		},
	}, nil
}

// Retrying returns a variant of client for requests that are safe to repeat,
// such as a GET of metadata. It tries three times on a network error, 429 or
// 5xx, returns the last answer as it came, and gives up after 30 seconds.
func Retrying(client *http.Client) *http.Client {
	const longestWait, timeout = 5 * time.Second, 30 * time.Second
	retrying := &retryablehttp.Client{
		HTTPClient:   client,
		RetryMax:     2,
		RetryWaitMin: 250 * time.Millisecond,
		RetryWaitMax: longestWait,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		Backoff: func(shortest, longest time.Duration, attempt int, response *http.Response) time.Duration {
			return min(retryablehttp.DefaultBackoff(shortest, longest, attempt, response), longest)
		},
		CheckRetry: func(ctx context.Context, response *http.Response, err error) (bool, error) {
			if IsRefused(err) {
				return false, nil
			}
			return retryablehttp.DefaultRetryPolicy(ctx, response, err)
		},
	}
	standard := retrying.StandardClient()
	standard.Timeout = timeout
	return standard
}

func trusting(caFile string) (*tls.Config, error) {
	config := &tls.Config{ClientSessionCache: tls.NewLRUClientSessionCache(8)}
	if caFile == "" {
		return config, nil
	}
	const limit = 4 << 20
	certificates, err := schema.ReadFile(caFile, limit)
	if err != nil {
		return nil, fmt.Errorf("cannot read ca_file: %w", err)
	}
	if config.RootCAs, err = x509.SystemCertPool(); err != nil {
		return nil, fmt.Errorf("cannot read the system's certificates: %w", err)
	}
	if !config.RootCAs.AppendCertsFromPEM(bytes.TrimPrefix(certificates, []byte("\uFEFF"))) {
		return nil, fmt.Errorf(`ca_file %s holds no certificate; it must be PEM, with a "BEGIN CERTIFICATE" line`, caFile)
	}
	return config, nil
}
