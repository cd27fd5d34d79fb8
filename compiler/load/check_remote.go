package load

import (
	"maps"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

func (c *checker) checkRemote() {
	for name, server := range c.config.Servers {
		if !server.IsRemote() {
			continue
		}
		path := at("servers", name)
		c.checkDestination(path, "url", server.URL, server.AllowNetworks)
		c.checkProxy(path.to("proxy"), server.Proxy)
		c.checkHeaders(path.to("headers"), server.Headers, nil)
		if server.Transport == schema.TransportSSE && server.Era == schema.EraModern {
			c.errorf(path.to("transport"), `the modern era has no "sse" transport; remove transport or era`)
		}
		if server.ServerStream != nil && (server.Transport == schema.TransportSSE || server.Era == schema.EraModern) {
			c.errorf(path.to("server_stream"), "only Streamable HTTP of the legacy era has this choice; remove it")
		}
	}
	for name, agent := range c.config.Agents {
		for server, grant := range agent.Servers {
			if grant.Headers != nil {
				c.checkHeaders(at("agents", name, "servers", server, "headers"), grant.Headers, c.config.Servers[server].Headers)
			}
		}
	}
}

// checkDestination applies as much of the guard as needs no network and no
// secret, to the URL in a field and the allow_networks beside it.
func (c *checker) checkDestination(path Path, field string, address schema.Value, networks []string) {
	networksValid := true
	for i, network := range networks {
		if _, err := reach.ParseNetwork(network); err != nil {
			networksValid = false
			c.errorf(path.to("allow_networks").index(i), "%v", err)
		}
	}
	if url, known := knownURL(address); known && networksValid {
		if _, _, err := reach.Declare(url, networks); err != nil {
			c.errorf(path.to(field), "%v", err)
		}
	}
}

func (c *checker) checkProxy(path Path, declared schema.Value) {
	if proxy, known := knownURL(declared); known && proxy != schema.NoProxy {
		if _, err := reach.ParseProxy(proxy); err != nil {
			c.errorf(path, "%v", err)
		}
	}
}

// knownURL stands in for a URL, unless a secret is part of its scheme, host or port.
func knownURL(value schema.Value) (url string, known bool) {
	if value.Secret == "" {
		return value.Text, value.Text != ""
	}
	before, _, _ := strings.Cut(value.Format, "{}")
	_, rest, _ := strings.Cut(before, "://")
	return strings.ReplaceAll(value.Format, "{}", "secret"), strings.ContainsAny(rest, "/?")
}

// checkHeaders checks the headers of a server, or those that a grant adds to inherited.
func (c *checker) checkHeaders(path Path, headers, inherited map[string]schema.Value) {
	spellings := map[string]string{}
	for name := range inherited {
		spellings[strings.ToLower(name)] = name
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		other, taken := spellings[strings.ToLower(name)]
		if err := schema.CheckHeaderName(name); err != nil {
			c.errorf(path.to(name), "%v", err)
		} else if err := schema.CheckHeaderValue(headers[name].Text + headers[name].Format); err != nil {
			c.errorf(path.to(name), "%v", err)
		} else if taken && other != name {
			c.errorf(path.to(name), "this is the same header as %q; spell both alike", other)
		}
		spellings[strings.ToLower(name)] = name
	}
	if len(spellings) > schema.MaxHeaders {
		c.errorf(path, "a server may have %d extra headers, and this makes %d; remove some", schema.MaxHeaders, len(spellings))
	}
}
