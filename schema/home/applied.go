package home

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/schema"
)

// Applied is applied.json: the config in force, without secrets. It is written
// last, and again whenever any other file of an apply is.
type Applied struct {
	Version   int    `json:"version"`
	Revision  string `json:"revision"`
	ConfigDir string `json:"config_dir"`
	Branch    string `json:"branch,omitzero"` // checked out in ConfigDir; empty outside git
	Selection
	Binary  string  `json:"binary,omitzero"` // the program that entries name
	Stalled []Stall `json:"stalled,omitempty"`

	Config schema.Config     `json:"config"`         // only the agents that this host runs
	Pins   map[string]string `json:"pins,omitempty"` // by server, the id of its pinned tools
	// Entries lists, for each client file, the entries that are ours. An
	// agent's file in the home is left out if those are just its grants.
	Entries map[string][]string `json:"entries,omitempty"`
	// Seals describes each sealed file, by its path within the home.
	Seals map[string]Seal `json:"seals,omitempty"`
}

// A Selection says which part of a config a host runs.
type Selection struct {
	Tags       []string `json:"tags,omitempty"`        // KEY=VALUE
	AgentGlobs []string `json:"agent_globs,omitempty"` // none means every agent
}

// A Stall is a secret that has no value on this host, and what waits for it.
type Stall struct {
	Secret  string   `json:"secret"`
	Reason  string   `json:"reason"`
	Servers []string `json:"servers,omitempty"` // as AGENT/SERVER
}

// A Seal lets a plan see that a sealed file is up to date without opening it.
type Seal struct {
	File    string `json:"file"`    // a digest of the encrypted bytes
	Content string `json:"content"` // a digest of the plain ones, keyed with the identity
}

// Claim is selection.json. It repeats what only applied.json would know, since
// a home that forgot its tags could apply looser rules than it was told to, and
// since whoever opens the store should not have to read every agent first.
type Claim struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	Selection
	Postgres schema.Value `json:"postgres,omitzero"`
}

// Claim gives the selection.json that goes with a.
func (a *Applied) Claim() Claim {
	return Claim{FormatVersion, a.Config.Name, a.Selection, a.Config.Store.Postgres}
}

// RuntimeSecrets is runtime.age: the secrets of keys, channels and the store.
type RuntimeSecrets struct {
	Version int                 `json:"version"`
	Secrets schema.SecretValues `json:"secrets,omitempty"`
}

// Resolved is resolved.age. With it a plan can name the secret that changed,
// and drift can be repaired without running a secret's command again.
type Resolved struct {
	Version int                   `json:"version"`
	Secrets map[string]Resolution `json:"secrets,omitempty"`
}

// A Resolution is what a secret's source gave.
type Resolution struct {
	Source  schema.Secret `json:"source"`
	Value   string        `json:"value,omitzero"`
	Failure string        `json:"failure,omitzero"` // why there is no value
}

// ReadApplied reads applied.json. Before the first apply, the error is fs.ErrNotExist.
func (h *Home) ReadApplied() (*Applied, error) { return readFile[Applied](h.AppliedPath()) }

// ReadClaim says what the home is for. Before the first apply, it is the zero Claim.
func (h *Home) ReadClaim() (Claim, error) {
	claim, err := readFile[Claim](h.SelectionPath())
	if err == nil {
		return *claim, nil
	} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrDamaged) {
		return Claim{}, err
	}
	switch applied, errApplied := h.ReadApplied(); {
	case errApplied == nil:
		return applied.Claim(), nil
	case errors.Is(errApplied, fs.ErrNotExist) && errors.Is(err, fs.ErrNotExist):
		return Claim{}, nil
	case errors.Is(errApplied, fs.ErrNotExist), errors.Is(errApplied, ErrDamaged):
		return Claim{}, fmt.Errorf(`%s and %s are both damaged or gone, so the home no longer knows its tags, agents and store; `+
			`delete both, and run "duduclaw apply" with the -t and --agent that it had`, h.SelectionPath(), h.AppliedPath())
	default:
		return Claim{}, errApplied
	}
}

// ReadRuntimeSecrets opens runtime.age.
func (h *Home) ReadRuntimeSecrets() (*RuntimeSecrets, error) {
	return readSealed[RuntimeSecrets](h, h.RuntimePath())
}

// OwnedFiles lists the files that an apply wrote, in whole or in part.
func (h *Home) OwnedFiles(applied *Applied) []string {
	files := []string{h.AppliedPath(), h.SelectionPath(), h.RuntimePath(), h.ResolvedPath()}
	for agent := range applied.Config.Agents {
		files = append(files, h.PolicyPath(agent), h.BundlePath(agent), h.EntriesPath(agent))
	}
	for _, id := range applied.Pins {
		files = append(files, h.PinsPath(id))
	}
	files = slices.AppendSeq(files, maps.Keys(applied.Entries))
	slices.Sort(files)
	return slices.Compact(files)
}
