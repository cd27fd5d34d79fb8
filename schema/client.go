package schema

// Client says which program plays an agent, and where it works.
type Client struct {
	Runtime   Runtime `json:"runtime,omitzero"`
	Workspace string  `json:"workspace,omitzero"`
}

// A Runtime is a kind of MCP client.
type Runtime string

// Values lists the fields that may refer to a secret.
func (c Client) Values() []Value { return nil }
