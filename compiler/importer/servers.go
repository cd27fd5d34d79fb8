package importer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/text"
)

const maxServers = 1000

// readServers finds the entries, and the restrictions that stand outside them.
func (f *File) readServers(root object, scope string) error {
	section, keys := root, []string{"mcpServers", "mcp_servers"}
	switch f.Client {
	case schema.RuntimeVSCode:
		section, keys = vscodeSection(root), []string{"servers"}
	case schema.RuntimeOpencode:
		keys = []string{"mcp"}
	}
	_, table := take(section, keys...)
	servers, _ := table.(object)
	if table == nil && isBareTable(root) {
		servers, root = root, nil
	}
	project, err := f.chooseProject(root, scope, len(servers) > 0)
	if err != nil {
		return err
	}
	if own := child(project, "mcpServers"); servers == nil {
		servers = own
	} else {
		maps.Copy(servers, own)
	}
	switch {
	case len(servers) == 0:
		return fmt.Errorf("it has no MCP servers under %q, where %s keeps them; if it is another client's, say which with --from", keys[0], f.Client)
	case len(servers) > maxServers:
		return fmt.Errorf("it has over %d servers; import them in parts", maxServers)
	}
	f.readInputs(section)
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		f.entries = append(f.entries, readEntry(name, servers[name], dialect{f.Client, f.place.project, f.inputs}))
	}
	if err := f.readRestrictions(root, project); err != nil {
		return err
	}
	if delete(root, "$schema"); len(root) > 0 {
		f.notes = append(f.notes, "the client's own settings are not carried over, apart from tool filters: "+text.Clip(strings.Join(slices.Sorted(maps.Keys(root)), ", "), 400))
	}
	return nil
}

// isBareTable recognises servers with no key around them, as Claude Code's plugins keep them.
func isBareTable(root object) bool {
	for name := range root {
		if entry := child(root, name); entry["command"] == nil && entry["url"] == nil {
			return false
		}
	}
	return true
}

// chooseProject returns the part of ~/.claude.json for the project that is meant, or nil.
func (f *File) chooseProject(root object, scope string, hasUserServers bool) (object, error) {
	var projects object
	if f.Client == schema.RuntimeClaude {
		projects = child(root, "projects")
		delete(root, "projects")
	}
	for _, dir := range slices.Sorted(maps.Keys(projects)) {
		if disabled, _ := scalars(child(projects, dir)["disabledMcpServers"]); len(disabled)+len(child(child(projects, dir), "mcpServers")) > 0 {
			f.Projects = append(f.Projects, dir)
		}
	}
	choices := strings.Join(f.Projects, ", ")
	switch {
	case scope == UserScope || scope == "" && f.Projects == nil:
		return nil, nil
	case scope == "" && hasUserServers:
		f.notes = append(f.notes, "only the user's servers were read; for a project's as well, import with --scope and one of: "+choices)
		return nil, nil
	case scope == "" && len(f.Projects) == 1:
		scope = f.Projects[0]
	case projects == nil:
		return nil, errors.New("it keeps no servers by project, so leave out --scope")
	case child(projects, scope) == nil:
		return nil, fmt.Errorf("say whose servers are meant, with --scope and one of: %s, %s", UserScope, choices)
	}
	f.place.project, f.place.workspace = scope, scope
	return child(projects, scope), nil
}

func (f *File) readInputs(section object) {
	_, listed := take(section, "inputs")
	declarations, _ := listed.([]any)
	f.inputs = map[string]input{}
	for _, declaration := range declarations {
		settings, _ := declaration.(object)
		id, _ := scalar(settings["id"])
		fallback, _ := scalar(settings["default"])
		f.inputs[id] = input{settings["password"] == true || f.finder.IsName(id) || f.finder.Find(id, fallback).Found(), fallback}
	}
}
