package launch

import (
	"context"
	"fmt"
	"strings"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// The features of Codex that bring tools from elsewhere, and those that do more than read.
// A shell in the read-only sandbox could still read the home's keys.
const (
	codexOtherSources = "apps plugins skill_mcp_dependency_install"
	codexActions      = "shell_tool multi_agent hooks browser_use computer_use image_generation"
)

func (c *client) codex(ctx context.Context) error {
	extra := `{"enabled":true}`
	if c.headless() || c.exploring() { // unless required, a server that starts slowly is left out without a word
		extra = `{"enabled":true,"required":true,"default_tools_approval_mode":"approve"}`
	}
	entries, err := c.entries(extra)
	if err == nil {
		entries, err = c.codexOverrides(ctx, entries)
	}
	if err != nil {
		return err
	}
	if c.headless() {
		c.add("exec", "--skip-git-repo-check")
	} else {
		c.add("--no-daemon") // which has the servers and environment of whoever started it
	}
	c.add("-c", "mcp_servers="+clients.InlineTOML(entries))
	c.add(codexWithout(codexOtherSources)...)
	if c.exploring() {
		c.add("-s", "read-only", "-c", `approval_policy="never"`, "-c", "notify=[]")
		c.add(codexWithout(codexActions)...)
		if !c.settings.ExploreWeb {
			c.add("-c", `web_search="disabled"`)
		}
	}
	if c.headless() {
		c.add("-")
	}
	return nil
}

// codexOverrides disables all other servers, as Codex merges -c into what its files say.
func (c *client) codexOverrides(ctx context.Context, entries []byte) ([]byte, error) {
	// The project's servers count too, since the user may come to trust it during the session.
	trust := clients.InlineTOML(fmt.Appendf(nil, `{%s:{"trust_level":"trusted"}}`, rawjson.Quote(realPath(c.dir))))
	configured, err := c.ask(ctx, '[', append([]string{"mcp", "list", "--json", "-c", "projects=" + trust}, codexWithout(codexOtherSources)...)...)
	for server := range rawjson.Elements(configured) {
		name, transport := rawjson.GetText(server, "name"), rawjson.Get(server, "transport")
		ours := rawjson.Get(entries, name)
		if ours != nil && c.wanted.Host.Wrote(transport) {
			continue
		} else if ours != nil { // merged with the other's fields, it might not even parse
			entries = rawjson.Set(entries, ours, name+"-Gated")
		}
		// An entry needs a command or a URL, and the file that gives it one may not be read.
		disabled := `{"enabled":false,"required":false,"command":"disabled"}`
		if rawjson.Get(transport, "url") != nil {
			disabled = `{"enabled":false,"required":false,"url":"https://disabled.invalid"}`
		}
		if entries = rawjson.Set(entries, []byte(disabled), name); rawjson.IsTrue(server, "enabled") {
			c.dropped = append(c.dropped, name)
		}
	}
	return entries, err
}

// codexWithout does not use --disable, which fails in a release that lacks the feature.
func codexWithout(features string) (args []string) {
	for feature := range strings.FieldsSeq(features) {
		args = append(args, "-c", "features."+feature+"=false")
	}
	return args
}
