package plan

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema/home"
)

// Execute carries a plan out, once, while the caller holds the home's lock. It
// goes in stages, each on disk before the next begins, so that stopping anywhere
// leaves no agent with more than the old config or the new one gives it.
// Stalled and Problems are brought up to date.
func (p *Plan) Execute(ctx context.Context) error {
	w := p.work
	if err := w.checkFresh(); err != nil {
		return err
	}
	for _, stage := range []func() error{
		w.writePreparations,
		w.writeEarlyRules, // before any command runs, so that a slow one holds up no rule
		func() error { return w.runCommands(ctx) },
		w.writeSealed, w.writeLateRules, w.writeEntries, w.writeRecord,
	} {
		if err := stage(); err != nil {
			return fmt.Errorf("the apply stopped part way, with nothing opened up; apply again once this is mended: %w", err)
		}
	}
	return nil
}

// overwritten lists the files that the apply would replace, as the plan found them.
func (p *planner) overwritten() []observed {
	files := []observed{p.record}
	for _, w := range slices.Concat(p.preparations, p.revocations, p.entries) {
		files = append(files, w.observed)
	}
	for _, agent := range p.agents {
		if agent.earlyPolicy != nil {
			files = append(files, agent.earlyPolicy.observed)
		}
	}
	for _, file := range p.allSealed() {
		if file.outdated {
			files = append(files, file.observed)
		}
	}
	return files
}

func (p *planner) checkFresh() error {
	for _, then := range p.overwritten() {
		now, err := observe(then.path)
		if err != nil {
			return err
		}
		if !bytes.Equal(now.data, then.data) {
			return fmt.Errorf("%w: %s has changed since it was made", ErrStale, then.path)
		}
	}
	return nil
}

func replace(writes []write) error {
	files := make([]home.File, len(writes))
	for i, w := range writes {
		files[i] = w.file()
	}
	return home.Replace(files...)
}

func (p *planner) writePreparations() error {
	if _, err := p.Home.EnsureIdentity(); err != nil {
		return err
	}
	writes := p.preparations
	for _, backup := range p.backups {
		sealed, err := p.Home.Seal(backup.data)
		if err != nil {
			return err
		}
		writes = append(writes, write{observed{path: backup.path}, sealed, home.FileMode})
	}
	if err := p.readKey(); err != nil {
		return err
	}
	// Removing takes no room, so it goes alone and works on a full disk.
	if err := replace(p.revocations); err != nil {
		return err
	}
	return replace(writes)
}

func (p *planner) writeEarlyRules() error {
	return p.writePolicies(func(agent *agentWork) *write { return agent.earlyPolicy })
}

func (p *planner) writeLateRules() error {
	return p.writePolicies(func(agent *agentWork) *write { return agent.latePolicy })
}

func (p *planner) writePolicies(pick func(*agentWork) *write) error {
	var writes []write
	for _, agent := range p.agents {
		if policy := pick(agent); policy != nil {
			writes = append(writes, *policy)
		}
	}
	return replace(writes)
}

// commandsToRun names the secrets whose commands were left to the apply.
func (p *planner) commandsToRun() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(p.plan.Commands)), maps.Keys(p.reruns))
}

func (p *planner) runCommands(ctx context.Context) error {
	names := p.commandsToRun()
	if len(names) == 0 {
		return nil
	}
	p.resolve(ctx, names)
	for _, name := range slices.Sorted(maps.Keys(p.reruns)) {
		if before := p.reruns[name]; before.Value != p.resolved[name].Value {
			p.reportNewValue(name, before)
		}
	}
	p.recordStalls()
	p.keepUnchangedSealed()
	p.plan.Summary = Summary{}
	p.plan.summarize()
	return ctx.Err()
}

// keepUnchangedSealed drops from the plan the files that the commands turned out not to change.
func (p *planner) keepUnchangedSealed() {
	unchanged := make(map[string]bool)
	for _, file := range p.allSealed() {
		if !file.outdated || file.drift != "" {
			continue
		}
		value, _ := file.content()
		if plain, err := json.Marshal(value, json.Deterministic(true)); err == nil && bytes.Equal(plain, file.opened) {
			file.outdated, file.seal.Content, unchanged[file.path] = false, p.keyedDigest(plain), true
		}
	}
	p.plan.Files = slices.DeleteFunc(p.plan.Files, func(change FileChange) bool { return unchanged[change.Path] })
}

func (p *planner) writeSealed() error {
	files := slices.DeleteFunc(p.allSealed(), func(file *sealedFile) bool { return !file.outdated })
	writes := make([]write, len(files))
	err := inParallel(len(files), runtime.GOMAXPROCS(0), func(i int) (err error) {
		writes[i], err = p.sealAgain(files[i])
		return err
	})
	if err != nil {
		return err
	}
	return replace(writes)
}

// writeEntries does not let one workspace that cannot be written stop the apply.
func (p *planner) writeEntries() error {
	var inHome []write
	for _, w := range p.entries {
		if filepath.Dir(w.path) == p.Home.AgentDir(filepath.Base(filepath.Dir(w.path))) {
			inHome = append(inHome, w)
		} else if err := replace([]write{w}); err != nil {
			p.plan.Problems = append(p.plan.Problems, fmt.Sprintf("cannot write %s: %v; make it writable, and apply again", w.path, err))
			p.next.Entries[w.path] = p.previous.Entries[w.path]
		}
	}
	if err := replace(append(inHome, p.leftovers...)); err != nil {
		return err
	}
	for _, w := range slices.Concat(p.revocations, inHome) {
		if w.content == nil {
			_ = os.Remove(filepath.Dir(w.path)) // it stays if it holds anything of others
		}
	}
	return nil
}

func (p *planner) writeRecord() error {
	p.recordSeals()
	data, err := home.Encode(p.next)
	if err != nil {
		return err
	}
	return replace([]write{{p.record, data, home.FileMode}})
}
