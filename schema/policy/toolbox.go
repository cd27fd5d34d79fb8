package policy

// ToolboxEffects gives the effect of every built-in tool.
func ToolboxEffects() map[string]Effect {
	effects := map[string]Effect{}
	for _, tool := range toolboxTools() {
		effects[tool.name] = tool.effect
	}
	return effects
}

// ToolboxEffect is the effect of a built-in tool; ok is false if there is no such tool.
func ToolboxEffect(name string) (effect Effect, ok bool) {
	for _, tool := range toolboxTools() {
		if tool.name == name {
			return tool.effect, true
		}
	}
	return "", false
}

type toolboxTool struct {
	name   string
	effect Effect
}

func toolboxTools() []toolboxTool {
	return []toolboxTool{
		{"memory_store", Modify}, {"memory_search", Read}, {"memory_read", Read},
		{"tasks_create", Modify}, {"tasks_list", Read}, {"tasks_update", Modify}, {"tasks_claim", Modify}, {"tasks_complete", Modify},
		{"wiki_ls", Read}, {"wiki_read", Read}, {"wiki_search", Read}, {"wiki_write", Publish}, {"shared_wiki_delete", Delete},
		{"skill_list", Read}, {"skill_read", Read},
		{"list_agents", Read}, {"agent_status", Read},
		{"channel_status", Read}, {"send_message", Send},
		{"send_to_agent", Send}, {"autopilot_list", Read}, {"events_list", Read},
	}
}
