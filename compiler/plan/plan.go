// Package plan compares a config with a home, and carries out the difference.
// What a Plan exports is data that holds no secret, nor an unkeyed hash of one.
package plan

import (
	"errors"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/compiler/permission"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// FormatVersion is the version of a plan's JSON.
const FormatVersion = 1

// ErrStale means that the config or the home has changed since a plan was made.
var ErrStale = errors.New("the plan is stale")

// A Plan is what an apply would do.
type Plan struct {
	Version   int    `json:"version"`
	Name      string `json:"name"`
	ConfigDir string `json:"config_dir"`
	Home      string `json:"home"`
	home.Selection
	Revision string `json:"revision"`
	// Fingerprint differs between two plans that would not do the same.
	Fingerprint string `json:"fingerprint"`

	Changes []Change     `json:"changes"` // to what is declared
	Files   []FileChange `json:"files"`
	// Permissions is what the changes let agents do, or keep them from doing.
	Permissions *permission.Diff `json:"permissions"`
	// Commands are the secrets' commands that this home has not run yet, by secret.
	Commands map[string][]string `json:"commands,omitempty"`
	Sections []Section           `json:"sections,omitempty"`
	Summary  Summary             `json:"summary"`

	Stalled []home.Stall `json:"stalled,omitempty"`
	// Problems are files that cannot be written. The rest applies, and the command fails.
	Problems []string `json:"problems,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	work *planner
}

// An Action is what happens to a resource, a field or a file.
type Action string

// The actions.
const (
	Add    Action = "add"
	Update Action = "change"
	Remove Action = "remove"
)

// A Change is a difference in one resource, such as an agent or a server.
type Change struct {
	Action Action  `json:"action"`
	Kind   string  `json:"kind"`
	Name   string  `json:"name,omitzero"` // empty where there is only one, as of the gateway
	Fields []Field `json:"fields,omitempty"`
}

// A Field is a difference in one field. A secret's value has neither Old nor New.
type Field struct {
	Action Action         `json:"action"`
	Path   string         `json:"path"`
	Old    jsontext.Value `json:"old,omitzero"`
	New    jsontext.Value `json:"new,omitzero"`
}

// A FileChange is a file that would be written or removed.
type FileChange struct {
	Action Action `json:"action"`
	Path   string `json:"path"`
	// Drift says how the file was changed by something other than an apply.
	Drift  string  `json:"drift,omitzero"`
	Fields []Field `json:"fields,omitempty"`
}

// A Section is a further part of the report, on what the change would bring about.
type Section struct {
	Title string   `json:"title"`
	Lines []string `json:"lines"`
}

// A Summary counts resources, and the files that have drifted.
type Summary struct {
	Add    int `json:"add"`
	Change int `json:"change"`
	Remove int `json:"remove"`
	Repair int `json:"repair"`
}

// Empty reports whether applying would write nothing.
func (p *Plan) Empty() bool { return len(p.Files) == 0 }

// Config is what would be in force: the config, with only this host's agents.
func (p *Plan) Config() *schema.Config { return &p.work.next.Config }

// Previous is what is in force. Before the first apply, it is the zero Applied.
func (p *Plan) Previous() *home.Applied { return p.work.previous }

func (p *Plan) summarize() {
	for _, change := range p.Changes {
		switch change.Action {
		case Add:
			p.Summary.Add++
		case Update:
			p.Summary.Change++
		case Remove:
			p.Summary.Remove++
		}
	}
	for _, file := range p.Files {
		if file.Drift != "" {
			p.Summary.Repair++
		}
	}
}
