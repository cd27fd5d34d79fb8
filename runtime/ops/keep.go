package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"duduclaw.dev/duduclaw/compiler/git"
	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/runtime/watch"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// How long a keeper waits before it tries again what failed, at first and at most.
const (
	firstRetry = 5 * time.Second
	lastRetry  = 15 * time.Minute
)

// A Keeper keeps a home as its config declares. It is the subject of a watch.Config.
type Keeper struct {
	Applier     Applier
	Dir         string // absolute
	AutoApprove bool   // hold no change back
	Log         *slog.Logger
	// Selection, if set, is used until it has been applied. From then on, what the home remembers is.
	Selection *home.Selection
	// Adjust, if set, may change each config that has been loaded.
	Adjust func(*schema.Config)

	standing Standing
	applied  bool // by this keeper, at least once
	inputs   []string
	retry    time.Duration
	rerunAt  time.Time // when what failed is next tried
}

// CheckFallback fails if the config has not been applied, and the home has no earlier one from the same directory.
func (k *Keeper) CheckFallback() error {
	reason := cmp.Or(k.standing.Error, k.standing.Waiting)
	if reason == "" {
		return nil
	}
	if applied, err := k.Applier.Home.ReadApplied(); err != nil || applied.ConfigDir != k.Dir {
		return errors.New(reason)
	}
	return nil
}

// Busy implements watch.Subject. A checkout writes the files before it names the new branch.
func (k *Keeper) Busy() string {
	if gitDir := git.Dir(k.Dir); gitDir != "" {
		lock := filepath.Join(gitDir, "index.lock")
		if _, err := os.Stat(lock); err == nil {
			return fmt.Sprintf("git is at work; if it is not, remove %s", lock)
		}
	}
	return ""
}

// Waiting implements watch.Subject.
func (k *Keeper) Waiting(reason string) {
	standing := k.standing
	standing.Waiting = reason
	k.report(standing)
}

// Read implements watch.Subject.
func (k *Keeper) Read(ctx context.Context) func() watch.Outcome {
	selection, err := k.selection()
	var loaded *load.Result
	if err == nil {
		loaded, err = load.Load(ctx, load.Options{Dir: k.Dir, Tags: selection.Tags})
	}
	if err == nil && k.Selection != nil {
		err = plan.CheckGlobs(loaded.Config, selection.AgentGlobs)
	}
	if err == nil && k.Adjust != nil {
		k.Adjust(loaded.Config)
	}
	return func() watch.Outcome {
		if now, _ := k.selection(); !reflect.DeepEqual(now, selection) {
			return k.Read(ctx)() // an apply has chosen other tags meanwhile
		}
		return k.commit(ctx, PlanOptions{Loaded: loaded, Selection: selection, Unattended: true}, err)
	}
}

func (k *Keeper) selection() (home.Selection, error) {
	if k.Selection != nil {
		return *k.Selection, nil
	}
	claim, err := k.Applier.Home.ReadClaim()
	return claim.Selection, err
}

func (k *Keeper) commit(ctx context.Context, options PlanOptions, loadErr error) watch.Outcome {
	var standing Standing
	var inForce *plan.Plan
	err := loadErr
	if err == nil {
		k.inputs = slices.Concat(options.Loaded.Files, secrets.Files(k.Dir, options.Loaded.Config))
		inForce, standing.Held, err = k.applyOrHold(ctx, options)
	}
	_, configAtFault := errors.AsType[load.Diagnostics](err)
	failed := err != nil && !configAtFault
	if err != nil {
		standing.Error = err.Error()
	}
	if inForce == nil {
		// The last good config stays, and so must its files.
		if inForce, err = k.repair(ctx); err != nil && standing.Error == "" {
			standing.Error, failed = "cannot repair drift: "+err.Error(), true
		}
	}
	outcome := watch.Outcome{Inputs: k.inputs}
	if applied, err := k.Applier.Home.ReadApplied(); err == nil {
		standing.Revision, outcome.Outputs = applied.Revision, k.Applier.Home.OwnedFiles(applied)
		failed = failed || standing.Held == nil && hasFailedCommand(applied)
	}
	if inForce != nil {
		standing.Problems = inForce.Problems
	}
	if ctx.Err() == nil {
		k.report(standing)
	}
	outcome.Retry = k.nextRetry(failed || len(standing.Problems) > 0)
	return outcome
}

func hasFailedCommand(applied *home.Applied) bool {
	return slices.ContainsFunc(applied.Stalled, func(stall home.Stall) bool { return applied.Config.Secrets[stall.Secret].Command != nil })
}

func (k *Keeper) nextRetry(failed bool) time.Duration {
	if !failed {
		k.retry, k.rerunAt = 0, time.Time{}
		return 0
	}
	if time.Now().After(k.rerunAt) {
		k.retry = min(max(2*k.retry, firstRetry), lastRetry)
		k.rerunAt = time.Now().Add(k.retry)
	}
	return max(time.Until(k.rerunAt), time.Millisecond)
}

// applyOrHold returns the plan that it carried out, if it did.
func (k *Keeper) applyOrHold(ctx context.Context, options PlanOptions) (*plan.Plan, *Held, error) {
	previous, err := k.Applier.Home.ReadApplied()
	if err != nil {
		previous = new(home.Applied) // the plan says whether that matters
	}
	if len(options.Loaded.Config.Agents) == 0 && len(previous.Config.Agents) > 0 {
		return nil, nil, errors.New(`the config declares no agent, as a half-written one would; if that is meant, run "duduclaw apply"`)
	}
	reason, mayTighten := k.reasonToHold(previous, options.Loaded)
	// A command may prompt or cost, so it does not run for every save; and its script may be among what is held.
	options.KeepCommandValues = reason != "" || k.applied && (!hasFailedCommand(previous) || time.Now().Before(k.rerunAt))
	p, err := k.Applier.Plan(ctx, options)
	if err != nil {
		return nil, nil, err
	}
	if reason != "" && (!mayTighten || !p.OnlyTightens()) {
		held, err := hold(reason, p)
		return nil, held, err
	}
	if err := k.apply(ctx, p, options.Loaded.Warnings); err != nil {
		return nil, nil, err
	}
	k.applied, k.Selection = true, nil
	return p, nil, nil
}

// repair puts back the files of the config in force.
func (k *Keeper) repair(ctx context.Context) (*plan.Plan, error) {
	p, err := k.Applier.Plan(ctx, PlanOptions{})
	if err != nil {
		return nil, err
	}
	return p, k.apply(ctx, p, nil)
}

func (k *Keeper) apply(ctx context.Context, p *plan.Plan, warnings load.Diagnostics) error {
	err := k.Applier.Apply(ctx, p)
	if err != nil && !errors.Is(err, ErrIncomplete) {
		return err
	}
	if p.Empty() {
		return nil
	}
	k.Log.Info("applied", "revision", p.Revision, "changes", p.Summary.Done())
	for _, warning := range warnings {
		k.Log.Warn(warning.String())
	}
	for _, warning := range p.Warnings {
		k.Log.Warn(warning)
	}
	if err != nil {
		k.Log.Warn(err.Error())
	}
	return nil
}

func (k *Keeper) report(now Standing) {
	before := k.standing
	now.PID, now.ConfigDir = os.Getpid(), k.Dir
	if k.standing = now; reflect.DeepEqual(now, before) {
		return
	}
	if now.Error != "" && now.Error != before.Error && now.Revision != "" {
		k.Log.Error("the config is not applied, and the last good one stays in force", "error", now.Error)
	}
	if now.Held != nil && !reflect.DeepEqual(now.Held, before.Held) {
		k.Log.Warn(`a change is held; "duduclaw status" shows it and "duduclaw apply" releases it`, "reason", now.Held.Reason)
	}
	if now.Waiting != "" && now.Waiting != before.Waiting {
		k.Log.Warn("waiting for the config to come to rest", "reason", now.Waiting)
	}
	if err := writeStanding(k.Applier.Home, now); err != nil {
		k.Log.Warn("cannot record how the config stands", "error", err)
	}
}
