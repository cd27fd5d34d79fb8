// Package importer reads the MCP servers in a client's config file and drafts
// the same servers, secrets and restrictions as a config. It runs nothing,
// expands no variable, and no message of it quotes a value.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"duduclaw.dev/duduclaw/compiler/credential"
	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/schema"
)

// UserScope selects the servers that ~/.claude.json keeps for every project.
const UserScope = "user"

// Options say what to read.
type Options struct {
	Path   string         // absolute
	Client schema.Runtime // empty: tell by the file's name and content
	Scope  string         // for ~/.claude.json: UserScope or a project's directory
}

// A File is a client's config file, understood.
type File struct {
	Client   schema.Runtime
	Projects []string // in ~/.claude.json, those with servers or restrictions of their own

	place   place
	entries []*entry
	inputs  map[string]input
	notes   []string
	finder  *credential.Finder
}

// Read reads a client's file.
func Read(options Options) (*File, error) {
	root, err := readDocument(options.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file %s; name a client's config, such as .mcp.json", options.Path)
	} else if err != nil {
		return nil, err
	}
	return understand(root, options)
}

func understand(root object, options Options) (*File, error) {
	if options.Client != "" && !slices.Contains(Clients(), options.Client) {
		return nil, fmt.Errorf("unknown client %q: use one of %s", options.Client, Clients())
	}
	f := &File{Client: cmp.Or(options.Client, detectClient(options.Path, root)), finder: credential.NewFinder()}
	f.place = locate(options.Path, f.Client, root)
	if err := f.readServers(root, options.Scope); err != nil {
		return nil, fmt.Errorf("%s: %w", options.Path, err)
	}
	for _, e := range f.entries {
		e.credentialInClear = e.holdsCredential(f.finder)
		e.unwrap(f.finder)
	}
	return f, nil
}

// A Target says where the servers go.
type Target struct {
	Agent     string
	ConfigDir string            // absolute
	Refused   map[string]string // entries to leave out, with the reason
}

// A Report says what became of a file.
type Report struct {
	Client  schema.Runtime `json:"client"`
	Servers []Outcome      `json:"servers"`
	Notes   []string       `json:"notes"`
	// TakesOver is whether the next apply replaces the imported entries in the file.
	TakesOver bool `json:"takes_over"`
}

// An Outcome says what became of one entry.
type Outcome struct {
	Entry   string   `json:"entry"`
	Server  string   `json:"server,omitzero"` // empty if it was left out
	Granted bool     `json:"granted"`
	LeftOut string   `json:"left_out,omitzero"` // why
	Notes   []string `json:"notes"`
}

// Draft adds the file's servers to a draft.
func (f *File) Draft(draft *fragment.Draft, target Target) Report {
	report := Report{Client: f.Client, Notes: slices.Clone(f.notes)}
	inputs := map[string]string{}
	for _, e := range f.entries {
		c := converter{file: f, entry: e, draft: draft, target: target, inputs: inputs}
		report.Servers = append(report.Servers, c.convert())
	}
	draft.DropUnusedSecrets()
	if _, granted := draft.Config.Agents[target.Agent]; granted {
		f.takeOver(draft, target, &report)
	}
	return report
}

// takeOver points the agent at the imported file, unless it has another.
func (f *File) takeOver(draft *fragment.Draft, target Target, report *Report) {
	old, exists := draft.Base.Agents[target.Agent]
	agent := draft.Config.Agents[target.Agent]
	sameRuntime := cmp.Or(old.Runtime, schema.RuntimeClaude) == f.Client
	placed := old.Workspace != "" || old.ClientFile != ""
	switch {
	case f.place.workspace == "" && f.place.clientFile == "": // there is nothing to point it at
	case exists && !sameRuntime, placed && (old.Workspace != f.place.workspace || old.ClientFile != f.place.clientFile):
		report.Notes = append(report.Notes, fmt.Sprintf("agent %s has another client or workspace, so the entries stay in this file and bypass the gate; "+
			"remove them, or import them for a new agent", target.Agent))
		return
	case !placed:
		agent.Workspace, agent.ClientFile = portable(f.place.workspace, target.ConfigDir), portable(f.place.clientFile, target.ConfigDir)
	}
	if !exists && (f.Client != schema.RuntimeClaudeDesktop || f.place.live) {
		agent.Runtime = f.Client
	}
	if report.TakesOver = f.place.live; report.TakesOver {
		agent.Replaces = schema.Set{}
		for _, outcome := range report.Servers {
			if outcome.Server != "" { // one that is switched off too, or its credentials would stay in clear
				agent.Replaces[outcome.Entry] = struct{}{}
			}
		}
	} else {
		report.Notes = append(report.Notes, cmp.Or(f.place.whyNotLive, fmt.Sprintf("%s is not where %s looks for servers, so apply leaves it as it is, with any credentials in it",
			filepath.Base(f.place.path), f.Client)))
	}
	draft.Config.Agents[target.Agent] = agent
}
