package launch

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
)

// fromFiles prepares a client that takes its servers from its own files only, which must then hold no others.
func (c *client) fromFiles() error {
	if err := c.checkProjectFile(); err != nil {
		return err
	}
	paths := []string{filepath.Join(c.dir, c.files.File), c.files.UserPath()}
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return path == "" }) {
		found, err := c.files.Survey(path, c.wanted)
		if others := slices.Concat(found.Foreign, found.Removed); len(others) > 0 {
			return fmt.Errorf(`%s has entries that are not this agent's (%s), and %s cannot be told to leave them out; remove them, or bring them in with "duduclaw import"`,
				path, strings.Join(others, ", "), c.settings.Runtime)
		} else if err != nil {
			return err
		}
	}
	switch runtime := c.settings.Runtime; {
	case runtime == schema.RuntimeVSCode && c.headless():
		return errors.New("VS Code cannot answer a prompt by itself; leave out -p")
	case runtime == schema.RuntimeVSCode:
		c.add("--new-window", c.dir)
	case runtime == schema.RuntimeCursor && c.headless():
		c.add("-p", "--trust", "--approve-mcps")
	case c.headless(): // these are not known to read a prompt from their input
		c.add("-p=" + c.Prompt)
	}
	c.env = append(c.env, "GROK_CLAUDE_MCPS_ENABLED=0", "GROK_CURSOR_MCPS_ENABLED=0") // or Grok borrows those clients' entries
	return nil
}

// checkProjectFile says why the client would not find exactly the applied entries in its directory.
func (c *client) checkProjectFile() error {
	if c.settings.Workspace == "" {
		return fmt.Errorf("%s takes its servers from a file in its project; give the agent a workspace", c.settings.Runtime)
	}
	path := filepath.Join(c.dir, c.files.File)
	found, err := c.files.Survey(path, c.wanted)
	if err == nil && (found.Edited() || len(found.Conflicts) > 0) {
		return fmt.Errorf(`%s does not hold the applied entries; run "duduclaw apply"`, path)
	}
	return err
}
