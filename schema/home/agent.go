package home

import (
	"fmt"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
)

// AgentPolicy is an agent's policy.json. It holds no source positions, so that
// an edit to one agent leaves the files of the others alone.
type AgentPolicy struct {
	Version int    `json:"version"`
	Agent   string `json:"agent"`
	policy.Policy

	// Pins names, for each locked server, its file of pinned tools. Agents
	// share those files, which are named by their content and never change.
	Pins   map[string]string `json:"pins,omitempty"`
	Redact schema.Redaction  `json:"redact,omitzero"`
}

// Pins is a file of the tools that one server is locked to.
type Pins struct {
	Version int            `json:"version"`
	Tools   lockfile.Tools `json:"tools"`
}

// A Bundle is an agent's secrets.age. Servers and their secrets share a file
// so that a new URL never meets an old token.
type Bundle struct {
	Version int                      `json:"version"`
	Agent   string                   `json:"agent"`
	Servers map[string]schema.Server `json:"servers"`        // with the grant laid over each
	Model   *schema.Model            `json:"model,omitzero"` // of an openai-compat agent
	// Secrets holds what this agent refers to. One that could not be resolved
	// is absent, which stalls the servers that need it.
	Secrets schema.SecretValues `json:"secrets,omitempty"`
}

// ReadPolicy reads an agent's policy.json.
func (h *Home) ReadPolicy(agent string) (*AgentPolicy, error) {
	return readFile[AgentPolicy](h.PolicyPath(agent))
}

// ReadPins reads the pinned tools that a policy names.
func (h *Home) ReadPins(id string) (*Pins, error) { return readFile[Pins](h.PinsPath(id)) }

// ReadBundle opens an agent's secrets.age.
func (h *Home) ReadBundle(agent string) (*Bundle, error) {
	return readSealed[Bundle](h, h.BundlePath(agent))
}

// NotApplied is the error for an agent that has no files in the home.
func NotApplied(agent string) error {
	return fmt.Errorf(`agent %q is not applied in this home; declare it and run "duduclaw apply", or widen that command's --agent`, agent)
}
