package load

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	cueload "cuelang.org/go/cue/load"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/mod/modconfig"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// An evaluation is what CUE made of a config.
type evaluation struct {
	Package     string
	Data        []byte            // JSON; nil if nothing could be exported
	Broken      []Path            // the fields that CUE could not evaluate, which are null in Data
	Sources     map[string][]byte // what was read
	Supplied    map[string][]byte // the schema, for a config that imports it
	Diagnostics Diagnostics
}

func evaluate(r request) *evaluation {
	sources := newSourceFS(r, maxSourceSize)
	e := &evaluation{Sources: sources.read}
	if e.checkPackage(sources, r); e.failed() {
		return e
	}
	e.Supplied = supplySchema(sources)
	instance := loadInstance(sources, sources.read, r)
	if instance.Err != nil {
		e.explainLoad(instance.Err)
		return e
	}
	e.checkSkipped(sources, r.Dir, instance)
	e.checkSelfReferences(instance)
	value := buildValue(instance)
	data, err := value.MarshalJSON()
	switch {
	case err != nil:
		e.Data = e.salvage(value, nil)
	case len(data) > maxDataSize:
		return refusal("the config's data is past the limit of %d MiB", maxDataSize>>20)
	default:
		e.Data = data
	}
	return e
}

func (e *evaluation) failed() bool { return slices.ContainsFunc(e.Diagnostics, Diagnostic.isError) }

// loadInstance parses the package and its imports. Read holds the files of sources that have been read.
func loadInstance(sources fs.FS, read map[string][]byte, r request) *build.Instance {
	config := cueload.Config{
		FS:         sources,
		Dir:        path.Join("/", r.Dir),
		FromFSPath: func(name string) string { return path.Join(".", name) },
		Tags:       r.Tags,
		Tests:      true,
		Registry: &modconfig.LazyRegistry{New: func() (modconfig.CachedRegistry, error) {
			return nil, errors.New("duduclaw fetches no CUE modules; copy the package into cue.mod/pkg, and drop it from deps")
		}},
	}
	instance := cueload.Instances(nil, &config)[0]
	if instance.Err == nil || !strings.Contains(instance.Err.Error(), "cannot get absolute path for FS") {
		return instance
	}
	// From an fs.FS, CUE reads the packages in cue.mod/pkg but cannot build
	// them. It can from an overlay, here at a directory that does not exist.
	root := r.osPath(rand.Text())
	config.FS, config.Overlay = nil, map[string]cueload.Source{}
	config.ModuleRoot, config.Dir = root, filepath.Join(root, r.Dir)
	for name, source := range read {
		config.Overlay[filepath.Join(root, name)] = cueload.FromBytes(source)
	}
	config.FromFSPath = nil
	config.ParseFile = func(name string, source any, options parser.Config) (*ast.File, error) {
		return parser.ParseFile(filepath.ToSlash(strings.TrimPrefix(name, root+string(filepath.Separator))), source, options)
	}
	return cueload.Instances(nil, &config)[0]
}

func buildValue(instance *build.Instance) cue.Value { return cuecontext.New().BuildInstance(instance) }

// salvage exports what it can of a value that has errors, and reports the
// rest, so that one run shows CUE's errors and ours together.
func (e *evaluation) salvage(value cue.Value, path Path) []byte {
	data, err := value.MarshalJSON()
	if err == nil {
		return data
	}
	broken := len(e.Broken)
	if object := e.salvageFields(value, path); len(e.Broken) > broken {
		return object
	}
	if detailed := value.Validate(cue.Concrete(true)); detailed != nil {
		err = detailed
	}
	e.Broken = append(e.Broken, path)
	e.explainValue(err, path)
	if path == nil {
		return nil
	}
	return []byte("null")
}

func (e *evaluation) salvageFields(value cue.Value, path Path) []byte {
	fields, err := value.Fields(cue.Optional(true))
	if err != nil {
		return nil
	}
	object := []byte("{")
	for fields.Next() {
		if fields.Selector().ConstraintType() == cue.OptionalConstraint {
			continue
		}
		if len(object) > 1 {
			object = append(object, ',')
		}
		name := fields.Selector().Unquoted()
		object = append(append(object, rawjson.Quote(name)...), ':')
		object = append(object, e.salvage(fields.Value(), path.to(name))...)
	}
	return append(object, '}')
}
