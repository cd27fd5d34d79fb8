package launch

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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
		// Reading a file would start a language server, which runs the project's code. Sharing uploads the session.
		config = rawjson.Set(rawjson.Set(config, []byte("false"), "lsp"), []byte(`"disabled"`), "share")
		c.env = append(c.env, "OPENCODE_DISABLE_PROJECT_CONFIG=1", "OPENCODE_PURE=1", "OPENCODE_PERMISSION="+string(permission))
		c.add("--agent", opencodeExplorer)
	}
	configured, err := c.ask(ctx, '{', "debug", "config")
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
	allow(c.opencodeMayRead(), "read", "grep", "glob")
	allow(c.settings.ExploreWeb, "webfetch", "websearch")
	return rawjson.Set(permission, []byte(`"deny"`), "external_directory")
}

// opencodeMayRead allows for readers that take the whole git work tree as their own, and follow links out of it.
func (c *client) opencodeMayRead() bool {
	root := realPath(c.dir)
	for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			root = dir
			break
		}
	}
	return c.mayRead(root) && filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 || within(root, realPath(path)) {
			return nil
		}
		if target, err := os.Stat(path); err != nil || target.Mode().IsRegular() && target.Mode()&0o001 != 0 {
			return nil // nothing, or a public program such as a virtual environment's interpreter
		}
		c.Opener.Log.Warn("the client may read no files, as it would follow a link out of its directory", "link", path)
		return fs.ErrPermission
	}) == nil
}
