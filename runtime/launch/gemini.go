package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func (c *client) gemini() error {
	c.noteForeign()
	c.add("--allowed-mcp-server-names", filepath.Base(c.scratch)) // no list at all would allow every server
	for _, server := range c.servers {
		c.add("--allowed-mcp-server-names", server)
	}
	policyFile, reads := filepath.Join(c.scratch, "policy.toml"), !c.exploring() || c.geminiMayRead()
	if c.headless() || c.exploring() {
		c.add("--admin-policy", policyFile)
		c.env = append(c.env, "GEMINI_CLI_TRUST_WORKSPACE=true")
	}
	if c.exploring() { // an administrator's own policies make it ignore --admin-policy
		c.add("--policy", policyFile, "--approval-mode", "default", "--extensions", "none")
	}
	if c.headless() {
		c.add("--prompt=")
	}
	err := home.WriteFile(policyFile, c.geminiPolicy(reads))
	if !c.exploring() && c.settings.ClientFile == "" && c.checkEntries() == nil { // a project's entry would win over a client_file's
		return err
	}
	return errors.Join(err, c.geminiAside(reads))
}

// geminiAside starts Gemini in a project of our own with the real one beside
// it, as it takes servers from no flag and from no other file that we may write.
func (c *client) geminiAside(reads bool) error {
	entries, err := c.entries(fmt.Sprintf(`{"cwd":%s}`, rawjson.Quote(c.dir)))
	if err != nil {
		return err
	}
	settings := fmt.Appendf(nil, `{"mcpServers":%s,"context":{"loadMemoryFromIncludeDirectories":true}}`, entries)
	if reads {
		c.add("--include-directories", c.dir)
	}
	if c.exploring() {
		settings = rawjson.Set(settings, []byte("false"), "hooksConfig", "enabled")
	}
	c.dir, c.env = filepath.Join(c.scratch, c.Agent), append(c.env, "GEMINI_CLI_TRUST_WORKSPACE=true")
	return home.WriteFile(filepath.Join(c.dir, c.files.File), settings)
}

// geminiMayRead allows for the directories that the user's settings add to every project.
func (c *client) geminiMayRead() bool {
	user, _ := os.UserHomeDir()
	for element := range rawjson.Elements(rawjson.Get(clients.Settings(c.files.UserPath()), "context", "includeDirectories")) {
		dir := os.ExpandEnv(rawjson.GetText(element))
		if rest, ok := strings.CutPrefix(dir, "~"); ok {
			dir = user + rest
		} else if !filepath.IsAbs(dir) { // it starts in the home
			dir = filepath.Join(c.scratch, c.Agent, dir)
		}
		if !c.mayRead(realPath(dir)) {
			return false
		}
	}
	return c.mayRead(realPath(c.dir))
}

func (c *client) geminiPolicy(reads bool) []byte {
	var rules []byte
	rule := func(match, decision string, priority int) {
		rules = fmt.Appendf(rules, "[[rule]]\n%s\ndecision = %q\npriority = %d\n\n", match, decision, priority)
	}
	for _, server := range c.servers {
		rule(fmt.Sprintf("mcpName = %q\ntoolName = \"*\"", server), "allow", 950)
	}
	if !c.exploring() {
		return rules
	}
	rule(`toolName = "*"`, "deny", 900)
	var tools string
	if reads {
		tools = "read_file glob grep_search list_directory"
	}
	if c.settings.ExploreWeb {
		tools += " web_fetch google_web_search"
	}
	for tool := range strings.FieldsSeq(tools) {
		rule(fmt.Sprintf("toolName = %q", tool), "allow", 950)
	}
	return rules
}
