package schema

// Console configures the web console.
type Console struct {
	WriteConfig *bool `json:"write_config,omitzero"`
}
