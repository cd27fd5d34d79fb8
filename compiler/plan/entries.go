package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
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

// planWorkspaces plans the client files outside the home.
func (p *planner) planWorkspaces() error {
	users := make(map[string]string) // by file, with links resolved
	for _, name := range slices.Sorted(maps.Keys(p.next.Config.Agents)) {
		path, client := clients.FileOf(p.next.Config.Agents[name].Client)
		if path == "" {
			continue
		}
		target := realPath(path)
		if other, taken := users[target]; taken {
			return fmt.Errorf("agents %s and %s would share %s, and so each other's servers; give each a workspace of its own", other, name, target)
		}
		if users[target] = name; target != realPath(p.Home.EntriesPath(name)) {
			p.planWorkspace(name, path, client)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.previous.Config.Agents)) {
		path, client := clients.FileOf(p.previous.Config.Agents[name].Client)
		if owned, written := p.previous.Entries[path]; written && users[realPath(path)] == "" {
			p.adopt(p.planEntries(path, client, "", clients.Wanted{Owned: owned}))
		}
	}
	return nil
}

func realPath(path string) string {
	path = home.FollowLinks(path)
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}

func (p *planner) planWorkspace(agent, path string, client clients.Client) {
	wanted := clients.Wanted{Launches: p.host().Launches(&p.next.Config, agent), Owned: p.previous.Entries[path], Replaces: p.next.Config.Agents[agent].Replaces}
	work := p.planEntries(path, client, agent, wanted)
	p.adopt(work)
	p.next.Entries[path] = work.owned
	if work.write == nil || !work.write.exists() {
		return
	}
	if trackedByGit(path) {
		p.plan.Warnings = append(p.plan.Warnings,
			fmt.Sprintf(`git tracks %s, which gets paths of this machine; run "git rm --cached" on it and add it to .gitignore`, path))
	}
	if len(work.merged.TakenOver) > 0 {
		p.planBackup(agent, work)
	}
}

// A backup is a sealed copy of a client file from before its entries were taken over.
type backup struct {
	path string
	data []byte
}

func (p *planner) planBackup(agent string, work entriesWork) {
	var path string
	for n := 1; ; n++ {
		path = filepath.Join(p.Home.Dir(), "backups", fmt.Sprintf("%s-%d.age", agent, n))
		if _, err := os.Lstat(path); err != nil {
			break
		}
	}
	p.backups = append(p.backups, backup{path, work.write.data})
	p.plan.Files = append(p.plan.Files, FileChange{Action: Add, Path: path})
	p.plan.Sections = append(p.plan.Sections, Section{
		Title: "Entries taken over in " + work.change.Path,
		Lines: []string{
			strings.Join(work.merged.TakenOver, ", "),
			"A sealed copy of the old file is kept. To restore it, remove the agent's workspace, client_file and replaces, apply, and run:",
			fmt.Sprintf("age --decrypt -i %s -o %s %s", shellQuote(p.Home.IdentityPath()), shellQuote(work.change.Path), shellQuote(path)),
		},
	})
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
