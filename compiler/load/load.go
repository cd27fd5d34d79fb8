// Package load turns the CUE package in a directory into a checked
// schema.Config, or into diagnostics that say what is wrong and where.
//
// CUE evaluates the package without the schema, which is several times faster
// than unifying the two. The exported data is then held against a shape read
// from the embedded schema, and against the checks in check_*.go.
package load

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/lockfile"
)

// Options say which config to load.
type Options struct {
	Dir  string
	Tags []string // KEY=VALUE, for @tag
	// Overlay stands in for files, by absolute path or relative to Dir. Nil
	// content hides a file.
	Overlay map[string][]byte
	// Root, if set, is the absolute path of the CUE module, or else of Dir, and
	// says that the Overlay is all that it holds.
	Root string
}

// A Result is a config that passed every check.
type Result struct {
	Dir      string // absolute
	Package  string // the name in the package clause
	Config   *schema.Config
	Lock     *lockfile.File // nil if there is no lock file
	Warnings Diagnostics
	Files    []string // the absolute paths of what was read, sorted

	locator *locator
}

// Position says where a field is written, or else its nearest parent. A list's
// index is given in decimal. The first call evaluates the config again.
func (r *Result) Position(path ...string) Position { return r.locator.position(path) }

// Load reads and checks a config. If the config is at fault, the error is a Diagnostics.
func Load(ctx context.Context, options Options) (*Result, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	root, err := readSchema()
	if err != nil {
		return nil, err
	}
	request := newRequest(dir, options)
	evaluated, err := evaluateWithinLimits(ctx, request)
	if err != nil {
		return nil, err
	}
	result := &Result{Dir: dir, Package: evaluated.Package, Config: new(schema.Config), locator: newLocator(request, evaluated.Sources, options.Dir)}
	for name := range evaluated.Sources {
		if evaluated.Supplied[name] == nil {
			result.Files = append(result.Files, request.osPath(name))
		}
	}
	c := &checker{dir: dir, config: result.Config, found: evaluated.Diagnostics}
	if c.lock, err = request.readLock(); err == nil {
		result.Lock, result.Files = c.lock, append(result.Files, filepath.Join(dir, lockfile.Name))
	} else if !errors.Is(err, fs.ErrNotExist) {
		c.found = append(c.found, Diagnostic{Severity: Error, Message: err.Error(), Position: Position{File: request.fsPath(lockfile.Name)}})
	}
	slices.Sort(result.Files)
	if evaluated.Data != nil {
		c.check(evaluated, root)
	}
	invalid := slices.ContainsFunc(c.found, Diagnostic.isError)
	if result.Warnings = result.locator.finish(c.found, c.credentials); invalid {
		return nil, result.Warnings
	}
	return result, nil
}
