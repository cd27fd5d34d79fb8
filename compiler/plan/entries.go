package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/schema/home"
)

// entriesWork is what an apply does to one client file.
type entriesWork struct {
	write   *write // nil if nothing
	change  FileChange
	merged  clients.Merged
	problem string
	owned   []string // the entries that are ours afterwards
}

// planEntries plans a client file for an agent. With no agent, it takes our entries out.
func (p *planner) planEntries(path string, client clients.Client, agent string, wanted clients.Wanted) entriesWork {
	slices.Sort(wanted.Owned)
	found, err := observeUpTo(path, clients.MaxFileSize)
	if err != nil {
		return entriesWork{problem: err.Error(), owned: wanted.Owned}
	} else if !found.exists() && agent == "" {
		return entriesWork{}
	}
	wanted.Host = p.host()
	merged, err := client.Merge(found.data, wanted)
	if err != nil {
		return entriesWork{problem: fmt.Sprintf("%s was left as it is: %v; mend or delete it, and apply again", path, err), owned: wanted.Owned}
	}
	work := entriesWork{change: found.change(), merged: merged}
	work.owned = slices.DeleteFunc(slices.Sorted(maps.Keys(wanted.Launches)), func(name string) bool { return slices.Contains(merged.Conflicts, name) })
	if len(merged.Conflicts) > 0 {
		work.problem = fmt.Sprintf(`%s has its own entry for %s, which bypasses the gate; rename or delete it, or let duduclaw take it over with agents: %q: replaces: %q: {}`,
			path, strings.Join(merged.Conflicts, ", "), agent, merged.Conflicts[0])
	}
	if agent == "" && merged.Edited() && holdsOnlyOurs(client, found, merged) {
		work.write, work.change.Action = &write{observed: found}, Remove
	} else if !bytes.Equal(merged.Data, found.data) {
		work.write = &write{found, merged.Data, cmp.Or(found.mode, home.FileMode)}
		work.change.Drift, work.change.Fields = p.entriesDrift(found, client, agent, wanted), entryFields(merged)
	}
	return work
}

// entryFields gives only names, as someone may have pasted a credential into an entry.
func entryFields(merged clients.Merged) []Field {
	var fields []Field
	for action, names := range map[Action][]string{Add: merged.Added, Update: merged.Changed, Remove: merged.Removed} {
		for _, name := range names {
			fields = append(fields, Field{Action: action, Path: name})
		}
	}
	slices.SortFunc(fields, func(a, b Field) int { return strings.Compare(a.Path, b.Path) })
	return fields
}

// holdsOnlyOurs reports whether a file is of no use to anyone once our entries are gone.
func holdsOnlyOurs(client clients.Client, found observed, merged clients.Merged) bool {
	blank, err := client.Create(nil)
	withoutSpace := func(data []byte) []byte { return bytes.Join(bytes.Fields(data), nil) }
	return err == nil && home.FollowLinks(found.path) == found.path && bytes.Equal(withoutSpace(merged.Data), withoutSpace(blank))
}

// entriesDrift asks whether the last apply would have to touch the file again.
func (p *planner) entriesDrift(found observed, client clients.Client, agent string, wanted clients.Wanted) string {
	if len(wanted.Owned) == 0 || agent == "" {
		return ""
	} else if !found.exists() {
		return driftDeleted
	}
	wanted.Host.Binary, wanted.Replaces = p.previous.Binary, nil
	wanted.Launches = wanted.Host.Launches(&p.previous.Config, agent)
	if merged, err := client.Merge(found.data, wanted); err == nil && merged.Edited() && len(wanted.Launches) > 0 {
		return driftEdited
	}
	return ""
}

func (p *planner) adopt(work entriesWork) {
	if work.write != nil {
		p.entries = append(p.entries, *work.write)
		p.plan.Files = append(p.plan.Files, work.change)
	}
	if work.problem != "" {
		p.plan.Problems = append(p.plan.Problems, work.problem)
	}
	if foreign := work.merged.Foreign; len(foreign) > len(work.merged.Conflicts) {
		p.plan.Warnings = append(p.plan.Warnings,
			fmt.Sprintf("%s has entries that duduclaw does not own, whose calls bypass the gate: %s", work.change.Path, strings.Join(foreign, ", ")))
	}
}
