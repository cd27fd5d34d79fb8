package schema

import "cmp"

// Client says which program plays an agent, and where it works.
type Client struct {
	Runtime    Runtime `json:"runtime,omitzero"`
	Workspace  string  `json:"workspace,omitzero"`
	ClientFile string  `json:"client_file,omitzero"` // stands in for the client's file in the workspace
	Replaces   Set     `json:"replaces,omitempty"`   // entries of that file that apply takes over
	ExploreWeb bool    `json:"explore_web,omitzero"`
	Model      *Model  `json:"model,omitzero"`
}

// A Runtime is a kind of MCP client.
type Runtime string

// The runtimes.
const (
	RuntimeClaude        Runtime = "claude"
	RuntimeClaudeDesktop Runtime = "claude-desktop"
	RuntimeCodex         Runtime = "codex"
	RuntimeGemini        Runtime = "gemini"
	RuntimeOpencode      Runtime = "opencode"
	RuntimeGrok          Runtime = "grok"
	RuntimeAntigravity   Runtime = "antigravity"
	RuntimeCursor        Runtime = "cursor"
	RuntimeVSCode        Runtime = "vscode"
	RuntimeOpenAICompat  Runtime = "openai-compat" // built in
)

// OrDefault is the runtime, or that of an agent that names none.
func (r Runtime) OrDefault() Runtime { return cmp.Or(r, RuntimeClaude) }

// CanExplore reports whether the runtime's own tools can be held to reading.
func (r Runtime) CanExplore() bool {
	switch r.OrDefault() {
	case RuntimeClaude, RuntimeCodex, RuntimeGemini, RuntimeOpencode, RuntimeOpenAICompat:
		return true
	}
	return false
}

// A Model is the chat-completions endpoint of an openai-compat agent.
type Model struct {
	BaseURL       Value    `json:"base_url"`
	Name          string   `json:"name"`
	APIKey        Value    `json:"api_key,omitzero"`
	MaxTurns      int      `json:"max_turns,omitzero"`
	AllowNetworks []string `json:"allow_networks,omitempty"`
	CAFile        string   `json:"ca_file,omitzero"`
}

// Values lists the fields that may refer to a secret.
func (c Client) Values() []Value {
	if c.Model == nil {
		return nil
	}
	return []Value{c.Model.BaseURL, c.Model.APIKey}
}
