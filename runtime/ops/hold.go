package ops

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/compiler/git"
	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// Held is a change that waits for an apply.
type Held struct {
	Reason string         `json:"reason"`
	Plan   jsontext.Value `json:"plan"` // as "plan --json" prints it
	Text   string         `json:"text"` // as "plan" prints it
}

// reasonToHold is empty if any change may apply by itself.
func (k *Keeper) reasonToHold(previous *home.Applied, loaded *load.Result) (reason string, mayTighten bool) {
	switch {
	case previous.Version == 0:
		return "", true
	case k.applied && previous.ConfigDir != k.Dir:
		return fmt.Sprintf("the home was last applied from %s, and serve watches %s", previous.ConfigDir, k.Dir), false
	case k.AutoApprove:
		return "", true
	}
	if branch := git.Branch(k.Dir); branch != previous.Branch && previous.Branch != "" {
		return fmt.Sprintf("the branch %q is checked out, and %q was last applied", branch, previous.Branch), false
	}
	if agent := workspaceAround(loaded.Files, &previous.Config, loaded.Config); agent != "" {
		_, remains := loaded.Config.Agents[agent] // without it, the next change would not be held, and could bring it back
		return fmt.Sprintf("the workspace of agent %q contains the config, so it could have edited its own rules", agent), remains
	}
	return "", true
}

// hold is nil for a plan that changes nothing that is declared.
func hold(reason string, p *plan.Plan) (*Held, error) {
	if len(p.Changes) == 0 {
		return nil, nil
	}
	var text strings.Builder
	if err := p.Render(&text, false); err != nil {
		return nil, err
	}
	data, err := json.Marshal(p, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return &Held{reason, data, strings.ToValidUTF8(text.String(), "\uFFFD")}, err
}

// workspaceAround names an agent whose workspace contains one of the files, or is empty.
func workspaceAround(files []string, configs ...*schema.Config) string {
	var around []os.FileInfo // compared as files, since links and case give one directory many names
	seen := map[string]bool{}
	for _, file := range files {
		target, _ := filepath.EvalSymlinks(file)
		linkDir, _ := filepath.EvalSymlinks(filepath.Dir(file))
		for _, dir := range []string{filepath.Dir(file), filepath.Dir(target), linkDir} {
			for ; filepath.IsAbs(dir) && !seen[dir]; dir = filepath.Dir(dir) {
				seen[dir] = true
				if info, err := os.Stat(dir); err == nil {
					around = append(around, info)
				}
			}
		}
	}
	for _, config := range configs {
		for _, name := range slices.Sorted(maps.Keys(config.Agents)) {
			workspace, err := os.Stat(config.Agents[name].Workspace)
			if err == nil && slices.ContainsFunc(around, func(dir os.FileInfo) bool { return os.SameFile(dir, workspace) }) {
				return name
			}
		}
	}
	return ""
}
