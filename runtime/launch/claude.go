package launch

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema/home"
)

func (c *client) claude() error {
	entries, err := c.entries("{}")
	if err != nil {
		return err
	}
	c.noteForeign()
	file := filepath.Join(c.scratch, "mcp.json")
	c.add("--strict-mcp-config", "--mcp-config", file)
	var allowed []string
	if c.headless() || c.exploring() { // nobody is asked, so the gate alone decides
		for _, server := range c.servers {
			allowed = append(allowed, "mcp__"+server)
		}
	}
	if c.exploring() {
		tools := "Read,Glob,Grep"
		if c.settings.ExploreWeb {
			tools, allowed = tools+",WebFetch,WebSearch", append(allowed, "WebFetch", "WebSearch")
		}
		settings, err := json.Marshal(map[string]any{"permissions": map[string]any{"deny": claudeDenials(c.private)}})
		if err != nil {
			return err
		}
		c.add("--restricted", "--tools", tools, "--permission-mode", "dontAsk", "--disable-slash-commands", "--settings", string(settings))
	}
	if len(allowed) > 0 {
		c.add("--allowedTools", strings.Join(allowed, ","))
	}
	if c.headless() {
		c.add("-p")
	}
	return home.WriteFile(file, fmt.Appendf(nil, `{"mcpServers":%s}`, entries))
}

// claudeDenials gives rules for Read, which bind Glob and Grep too. They are gitignore patterns, with // for the root.
func claudeDenials(paths []string) (rules []string) {
	literal := strings.NewReplacer("[", "?", "]", "?", "(", "?", ")", "?", `\`, "?")
	for _, path := range paths {
		drive := filepath.VolumeName(path)
		path = strings.ToLower(strings.TrimSuffix(drive, ":")) + filepath.ToSlash(path[len(drive):])
		pattern := "//" + literal.Replace(strings.TrimLeft(path, "/"))
		rules = append(rules, "Read("+pattern+")", "Read("+pattern+"/**)")
	}
	return rules
}
