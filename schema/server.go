package schema

import (
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/schema/policy"
)

// ToolboxPreset names the built-in server.
const ToolboxPreset = "toolbox"

// A Server is a local command, a remote URL or the toolbox.
type Server struct {
	Preset string `json:"preset,omitzero"`

	Command string           `json:"command,omitzero"`
	Args    []Value          `json:"args,omitempty"`
	Env     map[string]Value `json:"env,omitempty"`
	EnvFile string           `json:"env_file,omitzero"` // read at each start; Env wins
	Cwd     string           `json:"cwd,omitzero"`

	Remote
	Auth Auth `json:"auth,omitzero"`

	Era            Era                      `json:"era,omitzero"`
	Effects        map[string]policy.Effect `json:"effects,omitempty"`
	TrustReadHints bool                     `json:"trust_read_hints,omitzero"`
	Pin            *bool                    `json:"pin,omitzero"`
}

// An Era is a family of protocol revisions. The zero Era means "find out".
type Era string

// The eras.
const (
	EraLegacy Era = "legacy" // up to 2025-11-25: a session that starts with initialize
	EraModern Era = "modern" // from 2026-07-28: every request stands alone
)

// IsToolbox reports whether s is the built-in server.
func (s Server) IsToolbox() bool { return s.Preset == ToolboxPreset }

// IsRemote reports whether s is reached over HTTP.
func (s Server) IsRemote() bool { return s.URL != Value{} }

// Pinned reports whether the lock file binds s.
func (s Server) Pinned() bool { return !s.IsToolbox() && (s.Pin == nil || *s.Pin) }

// SecretNames lists the secrets that s refers to, sorted.
func (s Server) SecretNames() []string {
	values := slices.Concat(s.Args, s.Auth.Values(), []Value{s.URL, s.Proxy})
	values = slices.AppendSeq(values, maps.Values(s.Env))
	values = slices.AppendSeq(values, maps.Values(s.Headers))
	return SecretNames(values)
}
