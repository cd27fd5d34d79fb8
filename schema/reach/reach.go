// Package reach decides which URLs and addresses duduclaw may connect to. It
// is pure, so that the compiler and the dialer apply the same rules. No error
// of it holds a URL's path or query, which may be secret.
package reach

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Rules say where one server's requests may go. The zero Rules admit https on
// public addresses only.
type Rules struct {
	loopback bool // the server was declared on loopback
	networks []netip.Prefix
}

// Declare checks a URL that an operator wrote, and returns it with the rules
// for all requests made on its behalf.
func Declare(rawURL string, allowNetworks []string) (*url.URL, Rules, error) {
	declared, err := Parse(rawURL)
	if err != nil {
		return nil, Rules{}, err
	}
	rules := Rules{loopback: IsLoopback(declared.Hostname())}
	for _, text := range allowNetworks {
		network, err := ParseNetwork(text)
		if err != nil {
			return nil, Rules{}, err
		}
		rules.networks = append(rules.networks, network)
	}
	return declared, rules, rules.CheckURL(declared)
}

// Parse reads an absolute http or https URL.
func Parse(rawURL string) (*url.URL, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http" || strings.Contains(rawURL, " ") {
		return nil, errors.New(`not a valid URL; write it like "https://mcp.example.com/mcp"`)
	}
	return parsed, nil
}

// ParseProxy reads the URL of a proxy.
func ParseProxy(rawURL string) (*url.URL, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Hostname() == "" || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, parsed.Scheme) {
		return nil, errors.New(`not a valid proxy; write it like "http://proxy.example.com:3128" (http, https or socks5), or "none"`)
	}
	return parsed, nil
}

// CheckURL applies the rules that need no name lookup.
func (r Rules) CheckURL(u *url.URL) error {
	host := u.Hostname()
	onLoopback := IsLoopback(host)
	switch {
	case u.User != nil:
		return fmt.Errorf("the URL of %s holds a user name or password; put credentials in auth or headers", host)
	case onLoopback && !r.loopback:
		return loopbackRefused(host)
	case u.Scheme != "https" && (u.Scheme != "http" || !onLoopback):
		return fmt.Errorf("%s is not https; plain http is allowed only on loopback", Origin(u))
	case onLoopback:
		return nil
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return r.CheckAddress(host, address)
	}
	return nil
}

// CheckAddress says whether host may be reached at address.
func (r Rules) CheckAddress(host string, address netip.Addr) error {
	subject := host
	if host != address.String() {
		subject = fmt.Sprintf("%s (%s)", host, address.Unmap())
	}
	loopback := address.IsLoopback()
	address = destination(address)
	switch {
	case loopback && r.loopback:
		return nil
	case loopback:
		return loopbackRefused(subject)
	case IsLoopback(host):
		return fmt.Errorf("%s should be on loopback but is not; correct this machine's hosts file", subject)
	case isForbidden(address):
		return fmt.Errorf("%s is a link-local or reserved address, which is never allowed", subject)
	case isPublic(address), slices.ContainsFunc(r.networks, func(network netip.Prefix) bool { return network.Contains(address) }):
		return nil
	}
	return fmt.Errorf("%s is not a public address; to admit it, add %q to allow_networks", subject, netip.PrefixFrom(address, address.BitLen()))
}

func loopbackRefused(subject string) error {
	return fmt.Errorf("%s is on loopback, which is allowed only for a server declared as localhost or by a loopback address", subject)
}

// IsLoopback reports whether host names this machine by its spelling alone.
func IsLoopback(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback()
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// Origin is the scheme, host and port of u: the part that is safe to show, in
// a form that is equal for URLs of the same origin.
func Origin(u *url.URL) string {
	var defaultPort string
	switch u.Scheme {
	case "https":
		defaultPort = ":443"
	case "http":
		defaultPort = ":80"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}
