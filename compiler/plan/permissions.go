package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"duduclaw.dev/duduclaw/compiler/permission"
	"duduclaw.dev/duduclaw/schema/lockfile"
)

// comparePermissions follows resolveSecrets, which finds the values that changed.
func (p *planner) comparePermissions() (err error) {
	if p.plan.Permissions = new(permission.Diff); p.Config == nil || len(p.plan.Changes) == 0 {
		return nil
	}
	before := permission.State{Config: &p.previous.Config, Locks: map[string]lockfile.Tools{}, Values: map[string]string{}}
	for server, id := range p.previous.Pins {
		if pins, err := p.Home.ReadPins(id); err == nil {
			before.Locks[server] = pins.Tools
		} else {
			before.Locks[server] = nil // which is how the gate takes it: nothing passes
		}
	}
	after := permission.StateOf(&p.next.Config, p.Lock)
	after.Values = map[string]string{}
	for _, change := range p.plan.Changes {
		for _, field := range change.Fields {
			switch isValue := change.Kind == "secret" && field.Path == "value"; {
			case isValue && field.Action == Add:
				before.Values[change.Name], after.Values[change.Name] = "", "new"
			case isValue && field.Action == Update:
				before.Values[change.Name], after.Values[change.Name] = "old", "new"
			}
		}
	}
	p.plan.Permissions, err = permission.Compare(before, after)
	return err
}

// OnlyTightens reports whether a plan provably gives no agent more than it has,
// and runs nothing new. Such a plan is safe to apply whoever wrote the config.
func (p *Plan) OnlyTightens() bool {
	movesHome := slices.ContainsFunc(p.Changes, func(change Change) bool { return change.Kind == "home" })
	return len(p.Permissions.Loosened) == 0 && len(p.Commands) == 0 && !movesHome
}

func (r *renderer) permissions(diff *permission.Diff) {
	r.section(Section{"Permissions loosened", alignChanges(diff.Loosened)})
	r.section(Section{"Permissions tightened", alignChanges(diff.Tightened)})
}

func alignChanges(changes []permission.Change) []string {
	const widest = 48 // a longer name pushes only its own line along
	var agentsWidth, nameWidth int
	for _, change := range changes {
		agentsWidth = max(agentsWidth, len(agentsOf(change)))
		nameWidth = max(nameWidth, min(widest, utf8.RuneCountInString(change.Name())))
	}
	lines := make([]string, len(changes))
	for i, change := range changes {
		line := fmt.Sprintf("%-*s  %-*s  %s → %s", agentsWidth, agentsOf(change), nameWidth, change.Name(), change.Before, change.After)
		if change.Note != "" {
			line += " (" + change.Note + ")"
		}
		lines[i] = strings.TrimSpace(line)
	}
	return lines
}

func agentsOf(change permission.Change) string {
	return cmp.Or(permission.NameAgents(change.Agents), "(config)")
}
