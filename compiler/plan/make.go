package plan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/compiler/git"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/lockfile"
)

// Options say what a home should hold.
type Options struct {
	Home      *home.Home
	Binary    clients.Binary
	ConfigDir string
	// Config is the whole config. Nil plans a repair: the applied config again,
	// with the secrets that it had.
	Config    *schema.Config
	Lock      *lockfile.File
	Selection home.Selection
	// KeepCommandValues reuses what each secret's command last gave, in place of running it
	// again. Values from the environment are kept too, as a daemon's may be out of date.
	KeepCommandValues bool
	// Unattended says that nobody will review the plan. If the config has changed, every
	// secret's command is then left to the apply, so that a slow one holds up no rule.
	Unattended bool
}

// A planner works a plan out, and keeps what it takes to carry it out.
type planner struct {
	Options
	plan *Plan
	key  []byte // for digests of what may hold a secret; nil until the home has an identity

	record   observed      // applied.json
	previous *home.Applied // its content
	next     *home.Applied

	resolved      map[string]home.Resolution // the secrets in use, but for those whose command is yet to run
	reruns        map[string]home.Resolution // what each known command that is left to the apply last gave
	serverSecrets map[string][]string        // what each server refers to, before any grant
	agents        []*agentWork
	sealed        []*sealedFile // runtime.age and resolved.age
	backups       []backup

	// The stages of an apply, but for those of agents and sealed.
	preparations, revocations, entries, leftovers []write
}

// Make compares a config with a home. It writes nothing, and runs no command
// that an earlier apply has not run.
func Make(ctx context.Context, options Options) (*Plan, error) {
	p := &planner{Options: options, plan: &Plan{Version: FormatVersion, Home: options.Home.Dir()}}
	p.plan.work = p
	for _, step := range []func() error{
		p.readHome, p.selectConfig, p.planClaim, p.planBinary, p.planPins, p.compareConfigs,
		func() error { return p.resolveSecrets(ctx) },
		p.comparePermissions, p.planAgents, p.planSealed, p.planWorkspaces, p.planRemovedAgents, p.planRecord, ctx.Err,
	} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(p.plan.Files, func(a, b FileChange) int { return strings.Compare(a.Path, b.Path) })
	slices.Sort(p.plan.Problems)
	slices.Sort(p.plan.Warnings)
	p.plan.summarize()
	return p.plan, p.fingerprint()
}

func (p *planner) readHome() (err error) {
	if p.record, err = observe(p.Home.AppliedPath()); err != nil {
		return err
	}
	p.previous = new(home.Applied)
	switch applied, err := home.Decode[home.Applied](p.record.path, p.record.data); {
	case err == nil:
		p.previous = applied
	case p.Config == nil && !p.record.exists():
		return fmt.Errorf("nothing has been applied to %s: %w", p.Home.Dir(), fs.ErrNotExist)
	case p.Config == nil || !errors.Is(err, home.ErrDamaged):
		return err
	}
	if err = p.readKey(); errors.Is(err, home.ErrNoIdentity) && !p.Home.HasSealedData() {
		return nil
	}
	return err
}

func (p *planner) selectConfig() error {
	if p.Config == nil {
		next := *p.previous
		p.next = &next
	} else {
		config, err := Select(p.Config, p.Selection.AgentGlobs)
		if err != nil {
			return err
		}
		p.next = &home.Applied{ConfigDir: p.ConfigDir, Branch: git.Branch(p.ConfigDir), Selection: p.Selection, Config: *config}
	}
	p.next.Entries = make(map[string][]string)
	p.next.Version, p.next.Binary = home.FormatVersion, p.Binary.Path
	p.plan.Name, p.plan.ConfigDir, p.plan.Selection = p.next.Config.Name, p.next.ConfigDir, p.next.Selection
	return p.host().Check()
}

func (p *planner) host() clients.Host { return clients.Host{Binary: p.Binary.Path, Home: p.Home.Dir()} }

func (p *planner) planClaim() error {
	claim, err := p.Home.ReadClaim()
	if err != nil {
		return err
	}
	if name := p.next.Config.Name; claim.Name != "" && claim.Name != name {
		return fmt.Errorf("the home %s belongs to the config %q, and this one is named %q; give it a home of its own with --home or %s",
			p.Home.Dir(), claim.Name, name, home.EnvHome)
	}
	data, err := home.Encode(p.next.Claim())
	if err != nil {
		return err
	}
	return p.prepare(p.Home.SelectionPath(), data, home.FileMode)
}

// planBinary keeps the home's copy of a program that `go run` will delete.
func (p *planner) planBinary() error {
	if p.Binary.CopyOf == "" {
		return nil
	}
	program, err := observe(p.Binary.CopyOf)
	if err != nil || !program.exists() {
		return err
	}
	return p.prepare(p.Binary.Path, program.data, home.DirMode)
}

// prepare plans a file that others rely on, and that grants nothing by itself.
func (p *planner) prepare(path string, data []byte, mode fs.FileMode) error {
	found, err := observe(path)
	if err == nil && !found.is(data, mode) {
		p.preparations = append(p.preparations, write{found, data, mode})
		p.plan.Files = append(p.plan.Files, found.change())
	}
	return err
}

func (p *planner) compareConfigs() error {
	next, err := json.Marshal(declared(p.next), json.Deterministic(true))
	if err != nil {
		return err
	}
	const revisionLength = 12
	p.next.Revision = digest(next)[:revisionLength]
	if p.plan.Revision = p.next.Revision; p.next.Revision != p.previous.Revision {
		previous, err := json.Marshal(declared(p.previous), json.Deterministic(true))
		if err != nil {
			return err
		}
		p.plan.Changes = diffResources(previous, next)
	}
	if p.previous.Version != 0 {
		p.plan.Changes = append(p.plan.Changes, diffHosts(p.previous, p.next)...)
	}
	return nil
}

// declared is all that a revision stands for.
func declared(applied *home.Applied) any {
	return struct {
		*schema.Config
		Locks map[string]string `json:"locks,omitempty"`
	}{&applied.Config, applied.Pins}
}

// planRecord plans applied.json, which is written whenever anything else is.
func (p *planner) planRecord() error {
	p.recordSeals()
	if p.plan.Empty() {
		data, err := home.Encode(p.next)
		if err != nil || p.record.is(data, home.FileMode) {
			return err
		}
	}
	change := p.record.change()
	if p.record.exists() && p.previous.Version == 0 {
		change.Drift = driftDamaged
	}
	p.plan.Files = append(p.plan.Files, change)
	return nil
}

// fingerprint covers the report, and under the home's key whatever else a write depends on.
func (p *planner) fingerprint() error {
	report, err := json.Marshal(p.plan, json.Deterministic(true))
	if err != nil {
		return err
	}
	parts := [][]byte{report, []byte(p.previous.Revision)}
	if p.key != nil {
		for _, name := range slices.Sorted(maps.Keys(p.resolved)) {
			parts = append(parts, []byte(p.resolved[name].Value))
		}
		for _, found := range p.overwritten() {
			parts = append(parts, found.data)
		}
	}
	p.plan.Fingerprint = p.keyedDigest(bytes.Join(parts, []byte{0}))
	return nil
}
