package load

import (
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/schema"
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
		c.checkRuntime(at("agents", name), client)
	}
}

func (c *checker) checkRuntime(path Path, client schema.Client) {
	runtime := client.Runtime.OrDefault()
	builtIn, when := runtime == schema.RuntimeOpenAICompat, "with runtime "+string(runtime)
	c.refuseIdle(path, builtIn, when, map[string]bool{"workspace": client.Workspace != "", "client_file": client.ClientFile != ""})
	c.refuseIdle(path, builtIn || !runtime.CanExplore(), when, map[string]bool{"explore_web": client.ExploreWeb})
	c.refuseIdle(path, runtime == schema.RuntimeClaudeDesktop, when+", whose file is set with client_file", map[string]bool{"workspace": client.Workspace != ""})
	switch {
	case !builtIn && client.Model != nil:
		c.errorf(path.to("model"), `%s chooses its own model; remove this, or set runtime: "openai-compat"`, runtime)
	case builtIn && client.Model == nil:
		c.errorf(path.to("runtime"), `this runtime needs a model, such as model: {base_url: "http://127.0.0.1:11434/v1", name: "qwen3"}`)
	case builtIn:
		c.checkModel(path.to("model"), client.Model)
	}
}

func (c *checker) checkModel(path Path, model *schema.Model) {
	if model.BaseURL == (schema.Value{}) {
		c.errorf(path.to("base_url"), "the URL is empty; give what comes before /chat/completions")
	}
	c.checkDestination(path, "base_url", model.BaseURL, model.AllowNetworks)
}
