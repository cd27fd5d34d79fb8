package ops

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema"
)

// AgentsAlike groups the agents that are granted a server by their settings and credentials for it, so
// that one of each group can ask it for all. With OAuth each has a sign-in, and so a group, of its own.
func AgentsAlike(config *schema.Config, name string) (groups [][]string) {
	groupOf := map[string]int{}
	for _, agent := range slices.Sorted(maps.Keys(config.Agents)) {
		server, granted := config.GrantedServer(agent, name)
		if !granted {
			continue
		}
		key, err := json.Marshal(server, json.Deterministic(true))
		if group, seen := groupOf[string(key)]; seen && err == nil && server.Auth.OAuth == nil {
			groups[group] = append(groups[group], agent)
		} else {
			groupOf[string(key)], groups = len(groups), append(groups, []string{agent})
		}
	}
	return groups
}
