package ops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

// LockOptions say what to lock.
type LockOptions struct {
	Servers []string // none means all that the lock file binds
	Prune   bool     // remove what no account is offered
}

// A LockUpdate is how a lock file differs from what the servers say now.
type LockUpdate struct {
	Changes     []LockChange `json:"changes"`
	Unreachable []LockMishap `json:"unreachable"` // servers that keep their old entry
	Warnings    []LockMishap `json:"warnings"`
	Tools       int          `json:"tools"` // in the updated file

	path string
	file *lockfile.File
}

// A LockChange is a difference in one tool.
type LockChange struct {
	Action      LockAction    `json:"action"`
	Server      string        `json:"server"`
	Tool        string        `json:"tool"`
	Before      *policy.Hints `json:"annotations_before,omitzero"`
	After       *policy.Hints `json:"annotations,omitzero"`
	Description string        `json:"description,omitzero"` // as the server gives it now
}

// A LockAction is what happens to a tool's entry.
type LockAction string

// The actions.
const (
	LockAdded   LockAction = "added"
	LockChanged LockAction = "changed"
	LockRemoved LockAction = "removed"
	LockKept    LockAction = "kept" // no account is offered it, but nothing is pruned
)

// A LockMishap is what went wrong with one server.
type LockMishap struct {
	Server  string `json:"server"`
	Message string `json:"message"`
}

// Drifted reports whether writing would change an entry.
func (u *LockUpdate) Drifted() bool {
	return slices.ContainsFunc(u.Changes, func(change LockChange) bool { return change.Action != LockKept })
}

// UpdateLock asks the servers of a config, which need not be applied, for their tools. It writes nothing.
func UpdateLock(ctx context.Context, opener *bridge.Opener, loaded *load.Result, options LockOptions) (*LockUpdate, error) {
	config := loaded.Config
	for _, name := range options.Servers {
		if server, ok := config.Servers[name]; !ok {
			return nil, fmt.Errorf("the config has no server %q%s", name, text.DidYouMean(name, slices.Collect(maps.Keys(config.Servers))))
		} else if !server.Pinned() {
			return nil, fmt.Errorf("the lock file does not bind %s, which is the toolbox or has pin: false", name)
		}
	}
	chosen := func(name string) bool { return len(options.Servers) == 0 || slices.Contains(options.Servers, name) }
	u := &LockUpdate{path: filepath.Join(loaded.Dir, lockfile.Name), file: &lockfile.File{Version: lockfile.Version, Servers: map[string]lockfile.Tools{}}}
	if loaded.Lock != nil {
		maps.Copy(u.file.Servers, loaded.Lock.Servers)
	}
	listings := listAccounts(ctx, opener, loaded, chosen)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(listings)) {
		u.merge(name, listings[name], options.Prune)
	}
	for name, tools := range u.file.Servers {
		if server, declared := config.Servers[name]; options.Prune && chosen(name) && (!declared || !server.Pinned()) {
			u.dropUnoffered(name, maps.Clone(tools), nil, true)
			delete(u.file.Servers, name)
		}
		u.Tools += len(u.file.Servers[name])
	}
	slices.SortFunc(u.Changes, func(a, b LockChange) int { return cmp.Or(cmp.Compare(a.Server, b.Server), cmp.Compare(a.Tool, b.Tool)) })
	return u, nil
}

func (u *LockUpdate) merge(server string, listings []*listing, prune bool) {
	failed := slices.DeleteFunc(slices.Clone(listings), func(l *listing) bool { return l.err == nil })
	if len(failed) == len(listings) {
		u.Unreachable = append(u.Unreachable, LockMishap{server, failed[0].err.Error()})
		return
	} else if len(failed) > 0 {
		u.Warnings = append(u.Warnings, LockMishap{server, fmt.Sprintf("%s could not be asked, so nothing is pruned; for agent %s: %v",
			text.Count(len(failed), "account"), failed[0].definition.Agent, failed[0].err)})
	}
	tools := lockfile.Tools{}
	maps.Copy(tools, u.file.Servers[server])
	offered := u.gather(server, listings)
	for name, tool := range offered {
		change := LockChange{Action: LockAdded, Server: server, Tool: name, After: &tool.Annotations, Description: tool.description}
		if old, known := tools[name]; old == tool.Tool {
			continue
		} else if known {
			change.Action, change.Before = LockChanged, &old.Annotations
		}
		tools[name], u.Changes = tool.Tool, append(u.Changes, change)
	}
	u.dropUnoffered(server, tools, offered, prune && len(failed) == 0)
	u.file.Servers[server] = tools
}

// gather joins the tools of all accounts. Where they disagree, the locked definition stays.
func (u *LockUpdate) gather(server string, listings []*listing) map[string]listedTool {
	offered, disputed := map[string]listedTool{}, map[string]bool{}
	for _, l := range listings {
		for _, tool := range l.tools {
			first, seen := offered[tool.name]
			if !seen || tool.Tool == u.file.Servers[server][tool.name] {
				offered[tool.name] = tool
			}
			if seen && first.Tool != tool.Tool && !disputed[tool.name] {
				disputed[tool.name] = true
				u.Warnings = append(u.Warnings, LockMishap{server, fmt.Sprintf(
					"%s has more than one definition, and only one can be locked; if it differs by account, declare a server for each", tool.name)})
			}
		}
	}
	return offered
}

func (u *LockUpdate) dropUnoffered(server string, tools lockfile.Tools, offered map[string]listedTool, prune bool) {
	for name := range tools {
		if _, ok := offered[name]; ok {
			continue
		}
		change := LockChange{Action: LockKept, Server: server, Tool: name}
		if prune {
			change.Action = LockRemoved
			delete(tools, name)
		}
		u.Changes = append(u.Changes, change)
	}
}

// Write replaces the lock file if it differs, and reports whether it did. It
// makes no first lock of nothing, which would block every tool.
func (u *LockUpdate) Write() (bool, error) {
	data, err := u.file.Encode()
	if err != nil {
		return false, err
	}
	old, err := os.ReadFile(u.path)
	if errors.Is(err, os.ErrNotExist) && len(u.file.Servers) == 0 || bytes.Equal(bytes.ReplaceAll(old, []byte("\r\n"), []byte("\n")), data) {
		return false, nil
	}
	return true, home.Replace(home.File{Path: home.FollowLinks(u.path), Data: data, Mode: 0o644})
}
