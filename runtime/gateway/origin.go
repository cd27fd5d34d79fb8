package gateway

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

// origins are the names that the gateway answers to, and the pages that may call it, besides loopback.
type origins struct{ hosts, pages map[string]bool }

func newOrigins(declared schema.Gateway) origins {
	o := origins{map[string]bool{}, map[string]bool{}}
	for _, host := range declared.AllowedHosts {
		o.hosts[strings.ToLower(host)] = true
	}
	for _, origin := range declared.AllowedOrigins {
		if u, err := url.Parse(origin); err == nil {
			o.pages[reach.Origin(u)] = true
		}
	}
	if u, err := url.Parse(declared.PublicBaseURL); err == nil && u.Host != "" {
		o.hosts[strings.ToLower(u.Hostname())], o.pages[reach.Origin(u)] = true, true
	}
	return o
}

// check keeps out a page that has had its own name resolve to us, and any page that is not declared.
func (o origins) check(r *http.Request) error {
	host := (&url.URL{Host: r.Host}).Hostname()
	if !schema.IsLoopbackHost(host) && !o.hosts[strings.ToLower(host)] && !isOwnAddress(r, host) {
		return refusalf(http.StatusForbidden, "the gateway does not answer to this Host; declare it in gateway.public_base_url or gateway.allowed_hosts")
	}
	if origin := r.Header["Origin"]; origin != nil && !o.admits(origin[0]) {
		return refusalf(http.StatusForbidden, "pages of this Origin may not call the gateway; declare it in gateway.allowed_origins")
	}
	return nil
}

func isOwnAddress(r *http.Request, host string) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && local.IP.Equal(net.ParseIP(host))
}

func (o origins) admits(origin string) bool {
	u, err := url.Parse(origin)
	return err == nil && u.Host != "" && (o.pages[reach.Origin(u)] || schema.IsLoopbackHost(u.Hostname()))
}

// share lets an admitted page read the response.
func (o origins) share(w http.ResponseWriter, r *http.Request) {
	if origin := r.Header["Origin"]; origin != nil && o.admits(origin[0]) {
		header := w.Header()
		header.Set("Access-Control-Allow-Origin", origin[0])
		header.Set("Access-Control-Expose-Headers", headerSession+", Retry-After, "+headerVersion+", "+headerCapabilities+", "+headerMissing)
		header.Set("Vary", "Origin")
	}
}

func preflight(w http.ResponseWriter, r *http.Request, methods string) {
	header := w.Header()
	header.Set("Access-Control-Allow-Methods", methods)
	header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers")) // Mcp-Param-* has no fixed names
	header.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}
