package load

import (
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"duduclaw.dev/duduclaw/schema"
)

func (c *checker) checkGateway() {
	gateway := c.config.Gateway
	if gateway.Bind != "" {
		c.checkBind(gateway)
	}
	if gateway.PublicBaseURL != "" {
		c.checkPublicBaseURL(gateway.PublicBaseURL)
	}
	for i, origin := range gateway.AllowedOrigins {
		if u, err := url.Parse(origin); err != nil || u.Hostname() == "" || strings.Contains(origin, "*") || !strings.EqualFold(strings.TrimSuffix(origin, "/"), u.Scheme+"://"+u.Host) {
			c.errorf(at("gateway", "allowed_origins").index(i), `an origin is a scheme and a host, with no path or wildcard, such as "https://dash.example.com"`)
		}
	}
	for i, host := range gateway.AllowedHosts {
		if strings.ContainsAny(host, "/*@ ") || strings.Contains(host, ":") && net.ParseIP(host) == nil {
			c.errorf(at("gateway", "allowed_hosts").index(i), `a host is a name or an address, with no scheme, port or wildcard, such as "gateway.internal"`)
		}
	}
	if floor := time.Duration(gateway.PollFloor); floor != 0 && floor < time.Second {
		c.errorf(at("gateway", "poll_floor"), `servers are not polled more than once a second; use "1s" or more`)
	}
	holders := map[string]string{} // by secret
	for _, name := range slices.Sorted(maps.Keys(c.config.Keys)) {
		key := c.config.Keys[name]
		c.checkKey(at("keys", name), key)
		if first, taken := holders[key.Secret]; taken {
			c.errorf(at("keys", name, "secret"), "key %q has this secret too, so nobody could tell them apart; give each key its own", first)
		}
		holders[key.Secret] = name
	}
}

func (c *checker) checkBind(gateway schema.Gateway) {
	host, port, err := net.SplitHostPort(gateway.Bind)
	if _, errPort := strconv.ParseUint(port, 10, 16); err != nil || errPort != nil {
		c.errorf(at("gateway", "bind"), "want an address and a port, such as %q", schema.DefaultBind)
	} else if !schema.IsLoopbackHost(host) && gateway.TLS == (schema.TLS{}) && !strings.HasPrefix(gateway.PublicBaseURL, "https:") {
		c.warnf(at("gateway", "bind"), "keys will cross the network in clear; set gateway.tls, or gateway.public_base_url if a proxy adds TLS")
	}
}

func (c *checker) checkPublicBaseURL(text string) {
	path := at("gateway", "public_base_url")
	switch u, err := url.Parse(text); {
	case err != nil || u.Hostname() == "":
		c.errorf(path, `want a URL such as "https://hooks.example.com"`)
	case u.Scheme != "https" && (u.Scheme != "http" || !schema.IsLoopbackHost(u.Hostname())):
		c.errorf(path, "the URL must be https, unless it is on loopback")
	case u.User != nil || strings.ContainsAny(text, "?#"):
		c.errorf(path, "paths are added to this URL, so it cannot have a user, a query or a fragment")
	}
}

func (c *checker) checkKey(path Path, key schema.Key) {
	if count(key.Agent != "", key.Role != "") != 1 {
		c.errorf(path, "a key needs exactly one of agent (to call tools) and role (for the console)")
	} else if key.Role != "" && (key.Lane != "" || key.Rate.Read != nil || key.Rate.Write != nil) {
		c.errorf(path, "a key with a role calls no tools; remove its lane, rate.read and rate.write")
	}
	if _, err := key.Expiry(); err != nil {
		c.errorf(path.to("expires"), `want a date such as "2030-06-01", or a time such as "2030-06-01T12:00:00Z"`)
	} else if key.Expired(time.Now()) {
		c.warnf(path.to("expires"), "the key has expired; remove it, or give it a new secret and date")
	}
}
