package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/text"
)

// useScratchHome has the command work in a new home, which ends with it.
func (a *app) useScratchHome() error {
	if a.homeDir != "" {
		return errors.New("--scratch makes a home of its own; drop it or --home")
	}
	dir, err := os.MkdirTemp("", "duduclaw-")
	if err != nil {
		return err
	}
	a.homeDir = dir
	a.onExit(func() error { return os.RemoveAll(dir) })
	return nil
}

// confineToHome takes from a config what would outlast a scratch home.
func confineToHome(config *schema.Config) {
	config.Store = schema.Store{}
	for name, agent := range config.Agents {
		agent.Workspace, agent.ClientFile, agent.Replaces = "", "", nil
		config.Agents[name] = agent
	}
}

func (a *app) suggestNextSteps(h *host) {
	config := &h.state.Config
	steps := []string{"duduclaw status", "duduclaw console  # a link to the web console"}
	if agents := slices.Sorted(maps.Keys(config.Agents)); len(agents) > 0 {
		agent := agents[0]
		steps = append(steps, "duduclaw tools "+agent)
		for _, server := range slices.Sorted(maps.Keys(config.Agents[agent].Servers)) {
			if config.Servers[server].IsToolbox() {
				steps = append(steps,
					fmt.Sprintf(`duduclaw call %s %s.memory_store '{"content": "The launch is on Friday."}'`, agent, server),
					fmt.Sprintf(`duduclaw call %s %s.memory_search '{"query": "launch"}'`, agent, server))
				break
			}
		}
		steps = append(steps, "duduclaw audit", "cat "+text.ShellQuote(h.home.EntriesPath(agent))+"  # for an MCP client")
	}
	fmt.Fprintf(a.stdout, `
Serving %q from a scratch home, which is deleted when you press Ctrl-C.
In another terminal, try:

  duduclaw() { %s --home %s "$@"; }
  %s

Then change a verdict in %s, save, and ask again.

`, config.Name, text.ShellQuote(h.state.Binary), text.ShellQuote(h.home.Dir()), strings.Join(steps, "\n  "), h.state.ConfigDir)
}
