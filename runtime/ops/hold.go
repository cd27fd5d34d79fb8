package ops

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/schema"
)

// Held is a change that waits for an apply.
type Held struct {
	Reason string         `json:"reason"`
	Plan   jsontext.Value `json:"plan"` // as "plan --json" prints it
	Text   string         `json:"text"` // as "plan" prints it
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
