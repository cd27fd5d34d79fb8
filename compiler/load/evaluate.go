package load

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
	cueload "cuelang.org/go/cue/load"
	"cuelang.org/go/mod/modconfig"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxSourceSize = 32 << 20
	maxLockSize   = 64 << 20
)

// An evaluation is what CUE made of a config.
type evaluation struct {
	Package     string
	Data        jsontext.Value `json:",omitzero"` // nil if nothing could be exported
	Sources     map[string][]byte
	Diagnostics Diagnostics
}

func evaluateWithinLimits(_ context.Context, r request) (*evaluation, error) {
	return evaluate(r), nil
}

func evaluate(r request) *evaluation {
	sources := newSourceFS(r, maxSourceSize)
	instance := loadInstance(sources, r)
	e := &evaluation{Package: instance.PkgName, Sources: sources.read}
	var err error = instance.Err
	if instance.Err == nil {
		e.Data, err = buildValue(instance).MarshalJSON()
	}
	for _, problem := range cueerrors.Errors(err) {
		e.Diagnostics = append(e.Diagnostics, Diagnostic{Severity: Error, Message: problem.Error(), Position: positionOf(problem.Position())})
	}
	return e
}

func loadInstance(sources fs.FS, r request) *build.Instance {
	return cueload.Instances(nil, &cueload.Config{
		FS:         sources,
		Dir:        path.Join("/", r.Dir),
		FromFSPath: func(name string) string { return strings.TrimPrefix(name, "/") },
		Tags:       r.Tags,
		Tests:      true,
		Registry: &modconfig.LazyRegistry{New: func() (modconfig.CachedRegistry, error) {
			return nil, errors.New("duduclaw fetches no CUE modules; copy the package into cue.mod/pkg, and drop it from deps")
		}},
	})[0]
}

func buildValue(instance *build.Instance) cue.Value { return cuecontext.New().BuildInstance(instance) }
