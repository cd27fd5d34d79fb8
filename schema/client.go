package schema

// Client says which program plays an agent, and where it works.
type Client struct {
	Runtime    Runtime `json:"runtime,omitzero"`
	Workspace  string  `json:"workspace,omitzero"`
	ClientFile string  `json:"client_file,omitzero"` // stands in for the client's file in the workspace
	Replaces   Set     `json:"replaces,omitempty"`   // entries of that file that apply takes over
}

// A Runtime is a kind of MCP client.
type Runtime string

// RuntimeClaude is Claude Code, and the runtime of an agent that names none.
const RuntimeClaude Runtime = "claude"

// Values lists the fields that may refer to a secret.
func (c Client) Values() []Value { return nil }
