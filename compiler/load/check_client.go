package load

import (
	"maps"
	"slices"
)

func (c *checker) checkClient() {
	users := make(map[string]string) // by workspace or client file
	for _, name := range slices.Sorted(maps.Keys(c.config.Agents)) {
		client := c.config.Agents[name].Client
		for field, path := range map[string]string{"workspace": client.Workspace, "client_file": client.ClientFile} {
			if other, taken := users[path]; taken && other != name {
				c.errorf(at("agents", name, field), "agent %s has this %s too, and each would get the other's servers; give each its own", other, field)
			} else if path != "" {
				users[path] = name
			}
		}
		if len(client.Replaces) > 0 && client.Workspace == "" && client.ClientFile == "" {
			c.errorf(at("agents", name, "replaces"), "there is no file in which to replace entries; set workspace or client_file")
		}
	}
}
