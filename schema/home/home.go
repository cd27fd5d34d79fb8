// Package home reads and writes the directory that holds one host's applied
// config, secrets and state.
package home

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"filippo.io/age"
)

// The environment variables that duduclaw reads.
const (
	EnvHome     = "DUDUCLAW_HOME"
	EnvIdentity = "DUDUCLAW_IDENTITY"
	EnvAgentID  = "DUDUCLAW_AGENT_ID"
	EnvLane     = "DUDUCLAW_LANE"
)

// A Home is one such directory. It is safe for concurrent use.
type Home struct {
	dir string

	mu       sync.Mutex
	identity *age.X25519Identity
}

// Locate returns the home at dir, else $DUDUCLAW_HOME, else ~/.duduclaw. It creates nothing.
func Locate(dir string) (*Home, error) {
	dir = cmp.Or(dir, os.Getenv(EnvHome), "~/.duduclaw")
	// No shell expands the ~ of --home=~/x, nor that in a unit file or a client's JSON.
	if first, rest, _ := strings.Cut(filepath.ToSlash(dir), "/"); first == "~" {
		user, err := os.UserHomeDir()
		if err != nil {
			return nil, fmt.Errorf("cannot find a home: %w; pass --home or set %s", err, EnvHome)
		}
		dir = filepath.Join(user, rest)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return &Home{dir: dir}, nil
}

// Dir is the home's absolute path.
func (h *Home) Dir() string { return h.dir }

// IdentityPath is this host's age identity.
func (h *Home) IdentityPath() string { return filepath.Join(h.dir, "identity.key") }

// RuntimePath is the sealed file of the secrets that the runtime needs.
func (h *Home) RuntimePath() string { return filepath.Join(h.dir, "runtime.age") }

// AppliedPath is the record of the applied config.
func (h *Home) AppliedPath() string { return filepath.Join(h.dir, "applied.json") }

// SelectionPath is the record of which config, tags and agents the home is for.
func (h *Home) SelectionPath() string { return filepath.Join(h.dir, "selection.json") }

// ResolvedPath is the sealed record of what each secret's source last gave.
func (h *Home) ResolvedPath() string { return filepath.Join(h.dir, "resolved.age") }

// StatePath is the SQLite database.
func (h *Home) StatePath() string { return filepath.Join(h.dir, "state.db") }

// AuditPath is the current audit log.
func (h *Home) AuditPath() string { return filepath.Join(h.dir, "security_audit.jsonl") }

// AgentDir holds one agent's files.
func (h *Home) AgentDir(agent string) string { return filepath.Join(h.dir, "agents", agent) }

// PolicyPath is an agent's compiled rules.
func (h *Home) PolicyPath(agent string) string {
	return filepath.Join(h.AgentDir(agent), "policy.json")
}

// BundlePath is an agent's sealed servers and secrets.
func (h *Home) BundlePath(agent string) string {
	return filepath.Join(h.AgentDir(agent), "secrets.age")
}

// EntriesPath is an agent's .mcp.json.
func (h *Home) EntriesPath(agent string) string { return filepath.Join(h.AgentDir(agent), ".mcp.json") }

// PinsPath is the list of locked tools with that id.
func (h *Home) PinsPath(id string) string { return filepath.Join(h.dir, "pins", id+".json") }
