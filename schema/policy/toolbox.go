package policy

// ToolboxEffect is the effect of a built-in tool; ok is false if there is no such tool.
func ToolboxEffect(tool string) (effect Effect, ok bool) {
	switch tool {
	case "memory_search", "memory_read":
		return Read, true
	case "memory_store":
		return Modify, true
	default:
		return "", false
	}
}
