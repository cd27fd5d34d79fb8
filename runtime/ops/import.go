package ops

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"duduclaw.dev/duduclaw/compiler/importer"
	"duduclaw.dev/duduclaw/compiler/load"
)

// An Import is what a client's file would add to a config.
type Import struct {
	importer.Report
	Addition *Addition `json:"addition"` // nil if every entry was left out
}

// PrepareImport drafts the servers of a client's file for an agent. Those that
// the config would refuse are left out, and the report says why.
func (e *Editor) PrepareImport(ctx context.Context, agent, path string, file *importer.File) (*Import, error) {
	if err := checkName("an agent", agent); err != nil {
		return nil, err
	}
	target := importer.Target{Agent: agent, ConfigDir: e.Dir, Refused: map[string]string{}}
	for {
		draft := e.NewDraft()
		result := &Import{Report: file.Draft(draft, target)}
		if len(draft.Config.Servers) == 0 {
			return result, nil
		}
		var err error
		result.Addition, err = e.Prepare(ctx, draft, "import-"+agent, fmt.Sprintf("Imported from %s. This file is yours to edit.", filepath.Base(path)))
		if err == nil {
			return result, nil
		}
		if !blameEntries(err, result.Servers, target.Refused) {
			return nil, err
		}
	}
}

// blameEntries records the entries whose servers have errors, and reports whether there are any.
func blameEntries(err error, outcomes []importer.Outcome, refused map[string]string) (blamed bool) {
	diagnostics, _ := errors.AsType[load.Diagnostics](err)
	for _, d := range diagnostics {
		if d.Severity != load.Error || len(d.Path) < 2 || d.Path[0] != "servers" {
			continue
		}
		if at := slices.IndexFunc(outcomes, func(o importer.Outcome) bool { return o.Server == d.Path[1] }); at >= 0 {
			refused[outcomes[at].Entry], blamed = d.Path.String()+": "+d.Message, true
		}
	}
	return blamed
}
