package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

// readRestrictions reads the lists and permissions that bind entries from outside.
func (f *File) readRestrictions(root, project object) error {
	switch f.Client {
	case schema.RuntimeGemini:
		f.readGeminiSettings(root)
	case schema.RuntimeOpencode:
		name, _ := scalar(root["default_agent"])
		f.readOpencodeSettings(root)
		f.readOpencodeSettings(child(child(root, "agent"), cmp.Or(name, "build")))
	case schema.RuntimeGrok:
		f.readGrokSettings(root)
	case schema.RuntimeClaude:
		f.switchOff(take(project, "disabledMcpServers"))
		if project["enabledMcpjsonServers"] != nil || project["disabledMcpjsonServers"] != nil {
			f.notes = append(f.notes, "enabledMcpjsonServers and disabledMcpjsonServers concern the project's .mcp.json, which is imported separately")
		}
		return f.readClaudeSettings(root)
	}
	return nil
}

func (f *File) readGeminiSettings(root object) {
	f.switchOff(take(child(root, "mcp"), "excluded"))
	f.switchOff(take(root, "excludeMCPServers"))
	for _, list := range []any{child(root, "mcp")["allowed"], root["allowMCPServers"]} {
		allowed, restricted := scalars(list)
		for _, e := range f.entries {
			e.off = e.off || restricted && !slices.Contains(allowed, e.name)
		}
	}
	delete(root, "allowMCPServers")
	if len(child(root, "mcp")) == 0 || len(child(root, "mcp")) == 1 && child(root, "mcp")["allowed"] != nil {
		delete(root, "mcp")
	}
	for _, list := range []any{child(root, "tools")["exclude"], root["excludeTools"]} {
		f.restrict(list, policy.Block, "mcp_", "_")
		f.restrict(list, policy.Block, "", "__")
	}
}

// readOpencodeSettings reads the tools and permission of the file, or of one of its agents.
func (f *File) readOpencodeSettings(settings object) {
	permission := child(settings, "permission")
	if permission == nil {
		permission = object{"*": settings["permission"]}
	}
	for _, table := range []object{child(settings, "tools"), permission} {
		for _, pattern := range slices.Sorted(maps.Keys(table)) {
			actions := append(slices.Collect(maps.Values(child(table, pattern))), table[pattern])
			switch {
			case slices.Contains(actions, any(false)) || slices.Contains(actions, any("deny")):
				f.restrict(pattern, policy.Block, "", "_")
			case slices.Contains(actions, any("ask")):
				f.restrict(pattern, policy.Ask, "", "_")
			default:
				f.restrict(pattern, policy.Allow, "", "_")
			}
		}
	}
}

func (f *File) readGrokSettings(root object) {
	f.switchOff(take(root, "disabled_mcp_servers"))
	_, table := take(root, "disabled_mcp_tools")
	disabled, _ := table.(object)
	for _, e := range f.entries {
		e.deny = append(e.deny, e.list(disabled, e.name)...)
	}
	for key, verdict := range map[string]policy.Verdict{"deny": policy.Block, "ask": policy.Ask} {
		rules, _ := scalars(child(root, "permission")[key])
		for _, rule := range rules {
			if pattern, ok := strings.CutPrefix(rule, "MCPTool"); ok {
				f.restrict(cmp.Or(strings.Trim(pattern, "()"), "*"), verdict, "", "__")
			} else {
				f.restrict(rule, verdict, "mcp__", "__")
			}
		}
	}
}

// readClaudeSettings reads the permissions that Claude Code keeps in files beside its servers.
func (f *File) readClaudeSettings(root object) error {
	all := []object{root}
	for _, name := range []string{"settings.json", "settings.local.json"} {
		if f.place.workspace == "" {
			break
		}
		settings, err := readDocument(filepath.Join(f.place.workspace, ".claude", name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot read the permissions that go with it: %w", err)
		}
		all = append(all, settings)
	}
	for _, settings := range all {
		if f.place.live {
			f.switchOff(take(settings, "disabledMcpjsonServers"))
		}
		f.restrict(child(settings, "permissions")["deny"], policy.Block, "mcp__", "__")
		f.restrict(child(settings, "permissions")["ask"], policy.Ask, "mcp__", "__")
	}
	return nil
}

func (f *File) switchOff(_ string, list any) {
	names, _ := scalars(list)
	for _, e := range f.entries {
		e.off = e.off || slices.Contains(names, e.name)
	}
}

// restrict applies patterns over a client's names for tools, prefix+server+separator+tool.
func (f *File) restrict(list any, verdict policy.Verdict, prefix, separator string) {
	patterns, _ := scalars(list)
	for _, e := range f.entries {
		server := prefix + strings.Map(func(r rune) rune {
			if r == '-' || isNameCharacter(r) {
				return r
			}
			return '_'
		}, e.name)
		for _, pattern := range patterns {
			tool, named := strings.CutPrefix(pattern, server+separator)
			start, rest, wild := strings.Cut(pattern, "*")
			switch {
			case named:
			case pattern == server && prefix != "", wild && policy.Match(pattern, server+separator+"*"):
				tool = "*"
			case wild && strings.HasPrefix(server+separator, start):
				tool = "*" + strings.TrimPrefix(rest, separator)
			default:
				continue
			}
			switch verdict {
			case policy.Block:
				e.deny = append(e.deny, tool)
			case policy.Ask:
				e.ask = append(e.ask, tool)
			case policy.Allow:
				if named {
					e.exceptions = append(e.exceptions, tool)
				}
			}
		}
	}
}
