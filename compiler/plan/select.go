package plan

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

// Selects reports whether a host with those globs runs an agent.
func Selects(globs []string, agent string) bool { return home.Selection{AgentGlobs: globs}.Runs(agent) }

// Select leaves of a config the agents that match any glob, and drops the keys
// of the others. With no globs, it leaves all.
func Select(config *schema.Config, globs []string) (*schema.Config, error) {
	if len(globs) == 0 {
		return config, nil
	}
	selected := *config
	selected.Agents = make(map[string]schema.Agent)
	for _, glob := range globs {
		if _, err := path.Match(glob, ""); err != nil {
			return nil, fmt.Errorf(`--agent %q is not a pattern; write it like "nova" or "support-*"`, glob)
		}
	}
	for name, agent := range config.Agents {
		if Selects(globs, name) {
			selected.Agents[name] = agent
		}
	}
	selected.Keys = maps.Clone(config.Keys)
	maps.DeleteFunc(selected.Keys, func(_ string, key schema.Key) bool {
		_, runsHere := selected.Agents[key.Agent]
		return key.Agent != "" && !runsHere
	})
	return &selected, nil
}

// CheckGlobs refuses a glob that matches no agent. It is for globs just typed:
// a remembered one must not keep its last agent from being removed.
func CheckGlobs(config *schema.Config, globs []string) error {
	for _, glob := range globs {
		selected, err := Select(config, []string{glob})
		if err != nil {
			return err
		}
		if len(selected.Agents) == 0 {
			return fmt.Errorf("--agent %q matches no agent of this config%s", glob, text.DidYouMean(glob, slices.Collect(maps.Keys(config.Agents))))
		}
	}
	return nil
}
