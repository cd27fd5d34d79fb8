package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/review"
	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// An Editor adds files to a config. It never changes a file that is there.
type Editor struct {
	Dir    string         // absolute
	Config *schema.Config // as it stands; empty if the directory has none

	home  *home.Home
	load  load.Options
	pkg   string
	isNew bool
}

// OpenEditor loads a config, or starts one where there are no CUE files.
func OpenEditor(ctx context.Context, options load.Options, h *home.Home) (*Editor, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	e := &Editor{Dir: dir, Config: new(schema.Config), home: h, load: options}
	if e.isNew = len(namesWithSuffix(dir, ".cue")) == 0; e.isNew {
		e.pkg = "config"
		return e, nil
	}
	result, err := load.Load(ctx, options)
	if err != nil {
		return nil, err
	}
	e.Config, e.pkg = result.Config, result.Package
	return e, nil
}

func namesWithSuffix(dir, suffix string) (names []string) {
	files, _ := os.ReadDir(dir) // what is wrong with it shows when it is written to
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), suffix); ok {
			names = append(names, name)
		}
	}
	return names
}

// NewDraft starts a set of additions.
func (e *Editor) NewDraft() *fragment.Draft {
	draft := fragment.NewDraft(e.Config)
	draft.Reserved = namesWithSuffix(filepath.Dir(secrets.Path(e.Dir, "any")), ".age")
	return draft
}

// An Addition is a new CUE file and its secrets, checked and not yet written.
type Addition struct {
	File     string   `json:"file"` // in the config directory
	CUE      string   `json:"cue"`
	Sealed   []string `json:"sealed"`   // the secrets that get a file
	Unfilled []string `json:"unfilled"` // the secrets that still need a value
	Unlocked []string `json:"unlocked"` // the servers whose tools the lock file will refuse

	editor  *Editor
	config  schema.Config // what CUE declares
	comment string
	result  *load.Result
	values  schema.SecretValues
}

// Prepare renders a draft, in a file named after title, and makes sure that the
// config validates and passes its tests with it. It writes nothing.
func (e *Editor) Prepare(ctx context.Context, draft *fragment.Draft, title, comment string) (*Addition, error) {
	config := draft.Config
	if e.isNew {
		config.Name = nameAfter(e.Dir)
	}
	source, err := fragment.Render(e.pkg, comment, &config)
	if err != nil {
		return nil, err
	}
	// Dashes only, as CUE skips a file that ends in _test or _tool.
	name := fragment.Free(fragment.Name(title, "-"), "-", func(name string) bool {
		_, err := os.Lstat(filepath.Join(e.Dir, name+".cue"))
		return err == nil
	})
	a := &Addition{
		File: name + ".cue", CUE: string(source), Sealed: slices.Sorted(maps.Keys(draft.Values)), Unfilled: draft.Unfilled(),
		editor: e, config: config, comment: comment, values: draft.Values,
	}
	return a, a.check(ctx)
}

func (a *Addition) check(ctx context.Context) (err error) {
	options := a.editor.load
	options.Overlay = map[string][]byte{a.File: []byte(a.CUE)}
	if a.result, err = load.Load(ctx, options); err != nil {
		return fmt.Errorf("nothing was written, as the config would not be valid with %s:\n%w", a.File, err)
	}
	a.Unlocked = slices.DeleteFunc(slices.Sorted(maps.Keys(a.config.Servers)), func(name string) bool {
		return a.result.Lock == nil || !a.result.Config.Servers[name].Pinned()
	})
	if err := review.RequireTests(a.result); err != nil {
		return fmt.Errorf("nothing was written, as with %s %w", a.File, err)
	}
	return nil
}

// Commit checks the addition again, as the config may have changed, and writes
// all of it or none.
func (a *Addition) Commit(ctx context.Context) (err error) {
	if err := a.ensureRecipient(); err != nil {
		return err
	}
	if err := a.check(ctx); err != nil {
		return err
	}
	var created []string
	defer func() {
		for _, path := range created {
			if err != nil {
				_ = os.Remove(path) // err says what went wrong
			}
		}
	}()
	for _, name := range a.Sealed {
		sealed, err := secrets.Seal(a.result.Config, name, a.values[name])
		if err != nil {
			return err
		}
		path := secrets.Path(a.editor.Dir, name)
		if err := createWhole(path, sealed); err != nil {
			return err
		}
		created = append(created, path)
	}
	return createWhole(filepath.Join(a.editor.Dir, a.File), []byte(a.CUE))
}

// ensureRecipient names this host where there are values to seal and nobody to seal them to.
func (a *Addition) ensureRecipient() error {
	if len(a.values) == 0 || len(a.editor.Config.Recipients) > 0 {
		return nil
	}
	identity, err := a.editor.home.EnsureIdentity()
	if err != nil {
		return err
	}
	a.config.Recipients = map[string]string{"host": identity.Recipient().String()}
	source, err := fragment.Render(a.editor.pkg, a.comment, &a.config)
	a.CUE = string(source)
	return err
}

// createWhole makes a file that is not there yet. It is empty and then whole, so
// that a watcher never sees a grant without the rules that follow it.
func createWhole(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	claim, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("nothing was written, as %s has appeared in the meantime; try again", path)
	} else if err != nil {
		return err
	}
	if err = errors.Join(claim.Close(), maybe.WriteFile(path, data, 0o644)); err != nil {
		_ = os.Remove(path) // err says what went wrong
	}
	return err
}

func checkName(kind, name string) error {
	if !fragment.IsName(name) {
		return fmt.Errorf("%q cannot be the name of %s; use small letters, digits and dashes, such as %q", name, kind, fragment.Name(name, "-"))
	}
	return nil
}
