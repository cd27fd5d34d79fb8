// Package doctor checks that a home works on this host, and says how to mend what does not.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema/home"
)

// A Level is how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Error   Level = "error"
)

// A Finding is the outcome of one check. Unless it is OK, it has a fix.
type Finding struct {
	Level   Level  `json:"level"`
	Check   string `json:"check"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitzero"`
}

const fixApply = `run "duduclaw apply"`

type examination struct {
	home     *home.Home
	opener   *bridge.Opener
	applied  *home.Applied
	findings []Finding
}

func (e *examination) note(level Level, check, fix, format string, args ...any) {
	e.findings = append(e.findings, Finding{level, check, fmt.Sprintf(format, args...), fix})
}

// check runs one check, and says so if it finds nothing.
func (e *examination) check(name, allWell string, run func()) {
	before := len(e.findings)
	if run(); len(e.findings) == before {
		e.note(OK, name, "", "%s", allWell)
	}
}

// Examine runs every check. It starts each local server and contacts each remote one, but calls no tool.
func Examine(ctx context.Context, inspector ops.Inspector, opener *bridge.Opener) []Finding {
	e := &examination{home: opener.Home, opener: opener}
	var err error
	if e.applied, err = e.home.ReadApplied(); err != nil {
		e.note(Error, "config", fixApply+` in the config's directory; "duduclaw init" writes a config`, "no config is in force: %v", err)
		return e.findings
	}
	if _, err := e.home.Identity(); err != nil {
		e.note(Error, "keys", "restore "+e.home.IdentityPath()+" from a backup, or apply to a new home and sign in again", "%v", err)
		return e.findings
	}
	// The servers are asked first, so that the status judges the lock by what they list now.
	conditions, _ := inspector.Conditions(ctx, e.applied) // the status has the failure too
	servers := e.servers(ctx, conditions)
	inspector.Applied = e.applied
	status := inspector.Status(ctx)
	e.check("keys", "the identity opens every agent's secrets", func() { e.keys(status) })
	e.check("modes", "only you can read the home", e.modes)
	e.check("binary", "entries name "+e.applied.Binary, func() { e.binary(inspector.Applier.Binary.Path) })
	e.check("drift", "the home holds what the config declares", func() { e.drift(ctx, inspector.Applier, status) })
	e.check("clients", "no entry bypasses the gate, and no setting hides ours", e.clients)
	return append(e.findings, servers...)
}

func (e *examination) keys(status *ops.Status) {
	for _, agent := range e.agents() {
		if _, err := e.home.ReadBundle(agent); err != nil {
			e.note(Error, "keys", fixApply+", with the identity.key that sealed this home", "%v", err)
		}
	}
	for _, stall := range ops.DescribeStalls(status.StalledSecrets) {
		e.note(Error, "keys", "give the secret a value, and "+fixApply, "%s", stall)
	}
}

func (e *examination) modes() {
	if runtime.GOOS == "windows" { // where access lists decide
		return
	}
	_ = filepath.WalkDir(e.home.Dir()+"/", func(path string, entry fs.DirEntry, err error) error { // a file may go meanwhile
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return nil
		}
		if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 {
			path = filepath.Clean(path)
			e.note(Error, "modes", fmt.Sprintf("chmod go-rwx %q", path), "%s has mode %04o, which lets others in", path, info.Mode().Perm())
		}
		return nil
	})
}

func (e *examination) binary(running string) {
	named := e.applied.Binary
	if _, err := exec.LookPath(named); err != nil {
		e.note(Error, "binary", fixApply, "entries name %s, which cannot be run", named)
		return
	}
	theirs, _ := os.Stat(named)
	if ours, _ := os.Stat(running); !os.SameFile(theirs, ours) {
		e.note(Warning, "binary", fixApply+" with the one that clients should use", "entries name %s, and this is %s", named, running)
	}
}

func (e *examination) drift(ctx context.Context, applier ops.Applier, status *ops.Status) {
	if status.Error != "" {
		e.note(Error, "drift", `mend it, check with "duduclaw test", and apply`, "the config cannot be applied: %s", status.Error)
	} else if status.Held != nil {
		e.note(Warning, "drift", fixApply, "the config has changes that are not applied")
	}
	if planIsEmpty := !status.Serving && status.Error == "" && status.Held == nil && len(status.Problems) == 0; !planIsEmpty {
		e.driftedFiles(ctx, applier)
	}
	for _, problem := range status.Problems {
		if !strings.HasPrefix(problem, "drift in") { // which only counts the files above
			e.note(Error, "drift", `see "duduclaw plan", and then apply`, "%s", problem)
		}
	}
	for _, c := range status.Conditions {
		if c.Kind != ops.SignInKind && c.State.IsStuck() {
			e.note(Error, "drift", cmp.Or(c.Fix, `see "duduclaw status"`), "%s %s: %s", c.Kind, c.Key, c.Reason)
		}
	}
}

func (e *examination) driftedFiles(ctx context.Context, applier ops.Applier) {
	repair, err := applier.Plan(ctx, ops.PlanOptions{Selection: e.applied.Selection})
	if err != nil {
		return // the status has the cause
	}
	for _, file := range repair.Files {
		if file.Drift != "" {
			e.note(Error, "drift", fixApply, "%s: %s", file.Path, file.Drift)
		}
	}
}

func (e *examination) agents() []string { return slices.Sorted(maps.Keys(e.applied.Config.Agents)) }
