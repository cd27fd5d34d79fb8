package load

import (
	"strings"

	"duduclaw.dev/duduclaw/schema"
)

func (c *checker) checkRegistry() {
	switch registry := c.config.Registry; {
	case registry.URL == "" && registry.AllowNetworks != nil:
		c.errorf(at("registry", "allow_networks"), "only a private registry can be on a private network; set registry.url, or remove this")
	case strings.ContainsAny(registry.URL, "?#"):
		c.errorf(at("registry", "url"), "a registry's base URL has no query or fragment; remove it")
	case registry.URL != "":
		c.checkDestination(at("registry"), "url", schema.Value{Text: registry.URL}, registry.AllowNetworks)
	}
}
