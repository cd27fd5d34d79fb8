package plan

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/permission"
	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/lockfile"
)

// A Comparison is how a config differs from itself at another commit.
type Comparison struct {
	Version     int              `json:"version"`
	Name        string           `json:"name"`
	Against     string           `json:"against"`
	Commit      string           `json:"commit"`
	Changes     []Change         `json:"changes"`
	Permissions *permission.Diff `json:"permissions"`
	Summary     Summary          `json:"summary"`
	Warnings    []string         `json:"warnings,omitempty"`
}

// Against compares a config, loaded with those tags, with the same directory
// at a git ref. It needs no key and no home.
func Against(ctx context.Context, loaded *load.Result, tags, agentGlobs []string, ref string) (*Comparison, error) {
	commit, err := readCommit(loaded.Dir, ref)
	if err != nil {
		return nil, err
	}
	c := &Comparison{Version: FormatVersion, Name: loaded.Config.Name, Against: ref, Commit: commit.id}
	old := &load.Result{Dir: loaded.Dir, Config: new(schema.Config)}
	if commit.hasConfig {
		result, err := load.Load(ctx, load.Options{Dir: loaded.Dir, Tags: tags, Overlay: commit.files, Root: commit.root})
		if faults, invalid := errors.AsType[load.Diagnostics](err); invalid {
			c.Warnings = []string{fmt.Sprintf("the config at %s is not valid, so everything counts as new: %s: %s", ref, faults[0].Position, faults[0].Message)}
		} else if old = result; err != nil {
			return nil, err
		}
	}
	before, errBefore := stateOf(old, agentGlobs, func(path string) []byte { return commit.files[path] })
	after, errAfter := stateOf(loaded, agentGlobs, func(path string) []byte {
		sealed, _ := secrets.ReadSealed(path) // a secret without a file has no value to compare
		return sealed
	})
	if err := errors.Join(errBefore, errAfter); err != nil {
		return nil, err
	}
	return c, c.compare(before, after)
}

func stateOf(loaded *load.Result, agentGlobs []string, read func(path string) []byte) (permission.State, error) {
	config, err := Select(loaded.Config, agentGlobs)
	if err != nil {
		return permission.State{}, err
	}
	state := permission.StateOf(config, loaded.Lock)
	state.Values = map[string]string{}
	for name, secret := range config.Secrets {
		if secrets.IsCommitted(secret) {
			state.Values[name] = string(bytes.ReplaceAll(read(filepath.Clean(secrets.Path(loaded.Dir, name))), []byte("\r\n"), []byte("\n")))
		}
	}
	return state, nil
}

func (c *Comparison) compare(before, after permission.State) (err error) {
	var encoded [2][]byte
	for i, state := range []permission.State{before, after} {
		declared := struct {
			*schema.Config
			Locks map[string]lockfile.Tools `json:"locks,omitempty"`
		}{state.Config, state.Locks}
		if encoded[i], err = json.Marshal(declared, json.Deterministic(true)); err != nil {
			return err
		}
	}
	p := Plan{Changes: diffResources(encoded[0], encoded[1])}
	p.summarize()
	c.Changes, c.Summary = p.Changes, p.Summary
	c.Permissions, err = permission.Compare(before, after)
	return err
}

// Empty reports whether nothing differs.
func (c *Comparison) Empty() bool { return len(c.Changes)+len(c.Permissions.Loosened) == 0 }

// Render writes a comparison for people.
func (c *Comparison) Render(w io.Writer, color bool) error {
	r := &renderer{Writer: bufio.NewWriter(w), color: color}
	if c.Empty() {
		r.line("No changes.")
		return r.Flush()
	}
	r.changes(c.Changes)
	r.permissions(c.Permissions)
	r.line(fmt.Sprintf("Against %s: %s.", c.Against, c.Summary.Done()))
	return r.Flush()
}
