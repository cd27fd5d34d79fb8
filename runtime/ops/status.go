package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

// Status is how a home is doing.
type Status struct {
	Healthy   bool   `json:"healthy"` // nothing below calls for an operator
	Home      string `json:"home"`
	PublicKey string `json:"public_key,omitzero"`
	Serving   bool   `json:"serving"`
	Name      string `json:"name,omitzero"`
	Branch    string `json:"branch,omitzero"`
	Agents    int    `json:"agents"`
	home.Selection
	Standing
	StalledSecrets []home.Stall          `json:"stalled_secrets"`
	Conditions     []reconcile.Condition `json:"conditions"`
}

// A Probe revises the recorded conditions with what it can see for itself, also while no serve runs.
type Probe func(ctx context.Context, applied *home.Applied, conditions []reconcile.Condition) ([]reconcile.Condition, error)

// An Inspector finds out how a home is doing. It contacts no server and runs no command.
type Inspector struct {
	Applier Applier
	Ledger  reconcile.Ledger
	Probes  []Probe
	Lock    *LockWatch // may be nil
	// Applied, if set, is the config in force, which then need not be read again.
	Applied *home.Applied
}

// Status reports what it can, and whatever got in its way among the Problems.
func (i Inspector) Status(ctx context.Context) *Status {
	h := i.Applier.Home
	status := &Status{Home: h.Dir(), Serving: Serving(h)}
	note := func(err error) {
		if err != nil && !slices.Contains(status.Problems, err.Error()) {
			status.Problems = append(status.Problems, err.Error())
		}
	}
	applied, appliedErr := i.Applied, error(nil)
	if applied == nil {
		applied, appliedErr = h.ReadApplied()
	}
	if status.Serving {
		status.Standing = readStanding(h)
	}
	if status.PID == 0 && appliedErr == nil {
		status.Standing = i.look(ctx, applied, status.Serving)
	}
	identity, err := h.EnsureIdentity()
	if note(err); err == nil {
		status.PublicKey = identity.Recipient().String()
	}
	if appliedErr == nil {
		status.describe(applied)
		status.Conditions, err = i.Conditions(ctx, applied)
		note(err)
		hidden, err := cmp.Or(i.Lock, new(LockWatch)).drift(h, applied)
		note(err)
		status.Conditions = append(status.Conditions, hidden...)
		slices.SortFunc(status.Conditions, func(a, b reconcile.Condition) int {
			return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Key, b.Key))
		})
	} else if !errors.Is(appliedErr, fs.ErrNotExist) {
		note(appliedErr)
	}
	status.Healthy = appliedErr == nil && status.Error == "" && status.Held == nil && len(status.Problems)+len(status.StalledSecrets) == 0 &&
		!slices.ContainsFunc(status.Conditions, func(c reconcile.Condition) bool { return c.State.IsStuck() })
	return status
}

func (s *Status) describe(applied *home.Applied) {
	if s.Revision != applied.Revision {
		s.Held = nil // an apply has just released it
	}
	s.Name, s.Branch, s.Agents, s.Selection = applied.Config.Name, applied.Branch, len(applied.Config.Agents), applied.Selection
	s.Revision, s.ConfigDir, s.StalledSecrets = applied.Revision, cmp.Or(s.ConfigDir, applied.ConfigDir), applied.Stalled
}

// look does for once what a running serve does all along.
func (i Inspector) look(ctx context.Context, applied *home.Applied, serving bool) Standing {
	standing := Standing{Revision: applied.Revision}
	loaded, err := load.Load(ctx, load.Options{Dir: applied.ConfigDir, Tags: applied.Tags})
	if err != nil {
		standing.Error = err.Error()
		return standing
	}
	p, err := i.Applier.Plan(ctx, PlanOptions{Loaded: loaded, Selection: applied.Selection, KeepCommandValues: true})
	if err == nil {
		standing.Problems = p.Problems
		reason := "no serve is running to apply it"
		if serving {
			reason = "serve has neither applied it nor recorded why; see its log, and whether the disk is full"
		}
		standing.Held, err = hold(reason, p)
		if p.Summary.Repair > 0 {
			standing.Problems = append(standing.Problems, fmt.Sprintf(`drift in %s; "duduclaw apply" repairs it`, text.Count(p.Summary.Repair, "file")))
		}
	}
	if err != nil {
		standing.Error = err.Error()
	}
	return standing
}

// Conditions are those recorded, as the probes revise them. It returns what it has even with an error.
func (i Inspector) Conditions(ctx context.Context, applied *home.Applied) ([]reconcile.Condition, error) {
	conditions, failure := i.Ledger.Conditions(ctx, "")
	for _, probe := range i.Probes {
		if revised, err := probe(ctx, applied, slices.Clone(conditions)); err == nil {
			conditions = revised
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	return conditions, failure
}

// ProbeSignIns reads each sign-in itself, which is fresher than its recorded condition.
func ProbeSignIns(h *home.Home, s *store.Store) Probe {
	return func(ctx context.Context, applied *home.Applied, conditions []reconcile.Condition) ([]reconcile.Condition, error) {
		signIns, err := SignIns(ctx, h, s, &applied.Config)
		return append(slices.DeleteFunc(conditions, func(c reconcile.Condition) bool { return c.Kind == SignInKind }), signIns...), err
	}
}
