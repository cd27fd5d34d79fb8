package egress

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

const (
	// idleTimeout is below the minute after which most load balancers hang up.
	idleTimeout    = 50 * time.Second
	maxIdle        = 128
	maxHeaderBytes = 1 << 20
)

// A proxyFunc gives the proxy for a URL, or nil for none.
type proxyFunc func(*url.URL) (*url.URL, error)

type roundTripper interface {
	http.RoundTripper
	CloseIdleConnections()
}

// transport checks each request, redirected ones too, and picks its route.
type transport struct {
	guard           *guard
	proxy           proxyFunc
	direct, proxied roundTripper
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	route, err := t.route(request)
	if err != nil {
		return nil, unsent(request, err)
	}
	return route.RoundTrip(request)
}

func (t *transport) route(request *http.Request) (roundTripper, error) {
	if err := t.guard.rules.CheckURL(request.URL); err != nil {
		return nil, &refusal{err}
	}
	if request.URL.Scheme == "http" {
		return t.direct, nil // it is on loopback, and never goes through a proxy
	}
	switch proxy, err := t.proxy(request.URL); {
	case err != nil:
		return nil, &refusal{errors.New("HTTPS_PROXY is not a valid URL; correct it, or declare proxy for the server")}
	case proxy == nil:
		return t.direct, nil
	}
	return t.proxied, t.guard.checkProxied(request.Context(), request.URL.Hostname())
}

func (t *transport) CloseIdleConnections() {
	t.direct.CloseIdleConnections()
	t.proxied.CloseIdleConnections()
}

func chooseProxy(declared string) (proxyFunc, error) {
	config := httpproxy.Config{}
	switch declared {
	case "":
		config = *httpproxy.FromEnvironment()
	case schema.NoProxy:
	default:
		if _, err := reach.ParseProxy(declared); err != nil {
			return nil, err
		}
		config.HTTPSProxy = declared
	}
	return config.ProxyFunc(), nil
}

// standard is net/http's transport, taught to tell when nothing was sent.
type standard struct{ *http.Transport }

func newStandard(dial dialFunc, tlsConfig *tls.Config, proxy proxyFunc) standard {
	return standard{&http.Transport{
		Proxy:                  func(request *http.Request) (*url.URL, error) { return proxy(request.URL) },
		DialContext:            dial,
		TLSClientConfig:        tlsConfig,
		TLSHandshakeTimeout:    connectTimeout,
		DisableCompression:     true,
		IdleConnTimeout:        idleTimeout,
		MaxIdleConnsPerHost:    maxIdle,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}}
}

func (s standard) RoundTrip(request *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := s.Transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err != nil && !connected.Load() {
		err = &notSent{err}
	}
	return response, err
}
