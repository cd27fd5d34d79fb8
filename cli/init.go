package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/load"
)

const starterConfig = `package config

name: %q

// Who can read secrets/*.age. This is the public key of this host.
recipients: host: %q

// A server is a command, a url or a preset. The toolbox is built in.
servers: team: preset: "toolbox"

agents: assistant: {
	servers: team: {}
	action_rules: {
		ask_first: {effect: "modify", verdict: "ask"}
		may_remember: {tool: "team.memory_store", verdict: "allow"}
	}
}

// Guardrails bind every agent.
guardrails: no_buying: {effect: "purchase", verdict: "block"}

tests: "the assistant may remember": {agent: "assistant", tool: "team.memory_store", expect: "allow"}
`

func (a *app) initCommand() *cli.Command {
	return &cli.Command{
		Name:        "init",
		Usage:       "start a config",
		Description: "Writes duduclaw.cue, with one agent and this host's public key. It overwrites nothing.\n\n   duduclaw -C agents init --name acme",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "name", Usage: "call the config `NAME` (default: the directory's name)"}},
		Before:      operatorOnly,
		Action:      a.writeStarter,
	}
}

func (a *app) writeStarter(c *cli.Context) error {
	entries, err := os.ReadDir(a.configDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if i := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return filepath.Ext(entry.Name()) == ".cue" }); i >= 0 {
		return fmt.Errorf("%s is a config already; edit it, or name another directory with -C", filepath.Join(a.configDir, entries[i].Name()))
	}
	h, err := a.home()
	if err != nil {
		return err
	}
	identity, err := h.EnsureIdentity()
	if err != nil {
		return err
	}
	name := c.String("name")
	if name == "" {
		name = nameAfter(a.configDir)
	}
	const file = "duduclaw.cue"
	source := fmt.Appendf(nil, starterConfig, name, identity.Recipient())
	if _, err := load.Load(c.Context, load.Options{Dir: a.configDir, Overlay: map[string][]byte{file: source}}); err != nil {
		return err
	}
	path := filepath.Join(a.configDir, file)
	if err := os.MkdirAll(a.configDir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(path, source, 0o644); err != nil {
		return err
	}
	command := "duduclaw"
	if a.configDir != "." {
		command += fmt.Sprintf(" -C %q", a.configDir)
	}
	a.say("Wrote %s. Try next:\n\n  %[2]s plan\n  %[2]s apply\n  %[2]s tools assistant", path, command)
	return nil
}

// nameAfter makes a config's name of a directory's.
func nameAfter(dir string) string {
	dir, _ = filepath.Abs(dir) // without one, the fallback serves
	words := regexp.MustCompile(`[a-z0-9]{1,15}`).FindAllString(strings.ToLower(filepath.Base(dir)), 4)
	if len(words) == 0 {
		return "agents"
	}
	return strings.Join(words, "-")
}
