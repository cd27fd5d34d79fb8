package plan

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/compiler/git"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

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
	if git.Tracks(path) {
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
			fmt.Sprintf("age --decrypt -i %s -o %s %s", text.ShellQuote(p.Home.IdentityPath()), text.ShellQuote(work.change.Path), text.ShellQuote(path)),
		},
	})
}
