package schema

// Console configures the web console.
type Console struct {
	WriteConfig *bool `json:"write_config,omitzero"`
}

// WritesConfig reports whether the console may write to the config directory.
func (c Console) WritesConfig() bool { return c.WriteConfig == nil || *c.WriteConfig }
