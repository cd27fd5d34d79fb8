package launch

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/batch"
)

// fromFiles prepares a client that takes its servers from its own files only, which must then hold no others.
func (c *client) fromFiles() error {
	if err := c.checkEntries(); err != nil {
		return err
	}
	for _, place := range c.files.Places(c.dir) {
		found, err := place.Survey(c.wanted)
		if others := slices.Concat(found.Foreign, found.Removed); len(others) > 0 {
			return fmt.Errorf(`%s has entries that are not this agent's (%s), and %s cannot be told to leave them out; remove them, or bring them in with "duduclaw import"`,
				place.Path, strings.Join(others, ", "), c.settings.Runtime)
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
	case c.headless() && batch.Is(c.program):
		return fmt.Errorf("%s is a batch file, which would run parts of the prompt as commands; put the client's own program on PATH", c.program)
	case c.headless(): // these are not known to read a prompt from their input
		c.add("-p=" + c.Prompt)
	}
	c.env = append(c.env, "GROK_CLAUDE_MCPS_ENABLED=0", "GROK_CURSOR_MCPS_ENABLED=0") // or Grok borrows those clients' entries
	return nil
}

// checkEntries says why the client would not find exactly the applied entries in the file that apply writes.
func (c *client) checkEntries() error {
	path, _ := clients.FileOf(c.settings)
	switch {
	case path == "":
		return fmt.Errorf("%s takes its servers from a file in its project; give the agent a workspace", c.settings.Runtime)
	case path != filepath.Join(c.dir, c.files.File) && path != c.files.UserPath():
		return fmt.Errorf("%s would not read %s; give the agent a workspace in place of its client_file", c.settings.Runtime, path)
	}
	found, err := c.files.At(path).Survey(c.wanted)
	if err == nil && (found.Edited() || len(found.Conflicts) > 0) {
		return fmt.Errorf(`%s does not hold the applied entries; run "duduclaw apply"`, path)
	}
	return err
}
