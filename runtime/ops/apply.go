// Package ops holds each use case once, for the command line, the console and the API.
package ops

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/compiler/review"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

// An Applier plans and applies configs for one home.
type Applier struct {
	Home   *home.Home
	Binary clients.Binary
	Audit  home.Auditor
	Actor  string // who applies, for the audit log

	// Reports each add a section to a plan.
	Reports []func(context.Context, *plan.Plan) (plan.Section, error)
	// Afterwards each follow an apply, even one that had nothing to write.
	Afterwards []func(context.Context, *plan.Plan) error
}

// PlanOptions say what to plan.
type PlanOptions struct {
	// Loaded is the config, loaded with Selection.Tags. Nil plans a repair of
	// drift from what was last applied, and reads no secret's source.
	Loaded    *load.Result
	Selection home.Selection
	// KeepCommandValues reuses what each secret's command last gave, in place of running it
	// again. Values from the environment are kept too, as a daemon's may be out of date.
	KeepCommandValues bool
	// Unattended says that nobody will review the plan, so new rules need not wait for secrets' commands.
	Unattended bool
}

// Plan says what Apply would do. It changes nothing, and refuses a config whose tests fail.
func (a Applier) Plan(ctx context.Context, options PlanOptions) (*plan.Plan, error) {
	wanted := plan.Options{Home: a.Home, Binary: a.Binary, Selection: options.Selection, KeepCommandValues: options.KeepCommandValues, Unattended: options.Unattended}
	if loaded := options.Loaded; loaded != nil {
		if err := review.RequireTests(loaded); err != nil {
			return nil, err
		}
		wanted.ConfigDir, wanted.Config, wanted.Lock = loaded.Dir, loaded.Config, loaded.Lock
	}
	p, err := plan.Make(ctx, wanted)
	if err != nil {
		return nil, err
	}
	for _, report := range a.Reports {
		if section, err := report(ctx, p); err != nil {
			p.Warnings = append(p.Warnings, err.Error()) // it must not keep a rule from applying
		} else if len(section.Lines) > 0 {
			p.Sections = append(p.Sections, section)
		}
	}
	return p, nil
}

// ErrIncomplete marks the error of an apply whose rules are all in force, but
// which could not resolve a secret or write a client's file.
var ErrIncomplete = errors.New("all rules are in force, but the apply is incomplete")

// Apply carries a plan out. The error is plan.ErrStale if the home has changed since.
func (a Applier) Apply(ctx context.Context, p *plan.Plan) error {
	var failures []string
	if !p.Empty() {
		unlock, err := a.Home.Lock(ctx)
		if err != nil {
			return err
		}
		defer unlock()
		if err = p.Execute(ctx); errors.Is(err, plan.ErrStale) {
			return err
		}
		if auditErr := a.audit(p, err); auditErr != nil {
			failures = append(failures, "cannot write the audit log: "+auditErr.Error())
		}
		if err != nil {
			return err
		}
	}
	for _, step := range a.Afterwards {
		if err := step(ctx, p); err != nil {
			failures = append(failures, err.Error())
		}
	}
	if failures = append(Obstacles(p), failures...); len(failures) > 0 {
		return fmt.Errorf("%w:\n  %s", ErrIncomplete, strings.Join(failures, "\n  "))
	}
	return nil
}

// Obstacles describes what keeps a plan from being applied in full.
func Obstacles(p *plan.Plan) []string { return append(DescribeStalls(p.Stalled), p.Problems...) }

// DescribeStalls says, a line each, which secrets have no value and what waits for them.
func DescribeStalls(stalls []home.Stall) (lines []string) {
	const shown = 5
	for _, stall := range stalls {
		waiting := strings.Join(stall.Servers[:min(shown, len(stall.Servers))], ", ")
		if more := len(stall.Servers) - shown; more > 0 {
			waiting += " and " + text.Count(more, "other")
		}
		if waiting != "" {
			waiting = ", which stalls " + waiting
		}
		lines = append(lines, fmt.Sprintf("secret %s has no value%s: %s", stall.Secret, waiting, stall.Reason))
	}
	return lines
}

func (a Applier) audit(p *plan.Plan, failure error) error {
	record := home.AuditRecord{Event: "config_applied", Actor: a.Actor, ID: p.Revision, Outcome: "applied", Reason: p.Summary.Done(), Count: len(p.Files)}
	if failure != nil {
		record.Outcome = "failed"
	} else if len(p.Stalled)+len(p.Problems) > 0 {
		record.Outcome = "incomplete"
	}
	return a.Audit.Record(record)
}
