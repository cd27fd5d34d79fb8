package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	opencodeConfig = "OPENCODE_CONFIG_CONTENT"
	// The rules of an opencode agent come after all others, and the last that matches wins.
	opencodeExplorer = "duduclaw-explore"
)

func (c *client) opencode(ctx context.Context) error {
	config := jsontext.Value(cmp.Or(os.Getenv(opencodeConfig), "{}"))
	if config.Compact() != nil || !rawjson.IsObject(config) {
		return fmt.Errorf("%s is not a JSON object; mend or unset it", opencodeConfig)
	}
	entries, err := c.entries(`{"enabled":true}`)
	if err != nil {
		return err
	}
	if c.headless() {
		c.add("run")
	}
	if c.exploring() {
		c.noteForeign()
		permission := c.opencodePermission()
		config = rawjson.Set(config, fmt.Appendf(nil, `{"mode":"primary","permission":%s}`, permission), "agent", opencodeExplorer)
		c.env = append(c.env, "OPENCODE_DISABLE_PROJECT_CONFIG=1", "OPENCODE_PURE=1", "OPENCODE_PERMISSION="+string(permission))
		c.add("--agent", opencodeExplorer)
	}
	configured, err := c.ask(ctx, "debug", "config")
	for server := range rawjson.Members(rawjson.Get(configured, "mcp")) {
		name := string(server.Name)
		_, granted := c.wanted.Launches[name]
		if !granted {
			entries = rawjson.Set(entries, []byte(`{"enabled":false}`), name)
		}
		if string(rawjson.Get(server.Value, "enabled")) != "false" && (!granted || !c.wanted.Host.Wrote(server.Value)) {
			c.dropped = append(c.dropped, name)
		}
	}
	c.env = append(c.env, opencodeConfig+"="+string(rawjson.Set(config, entries, "mcp")))
	return err
}

func (c *client) opencodePermission() []byte {
	permission := []byte(`{"*":"deny"}`)
	for _, server := range c.servers {
		permission = rawjson.Set(permission, []byte(`"allow"`), server+"_*")
	}
	allow := func(allowed bool, tools ...string) {
		for _, tool := range tools {
			if allowed {
				permission = rawjson.Set(permission, []byte(`"allow"`), tool)
			}
		}
	}
	allow(c.mayRead(), "read", "grep", "glob")
	allow(c.settings.ExploreWeb, "webfetch", "websearch")
	return rawjson.Set(permission, []byte(`"deny"`), "external_directory")
}
