package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/runtime/events"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

// ReportSubscriptions is a plan's section on where the live subscriptions differ from the declared ones.
func ReportSubscriptions(ctx context.Context, h *home.Home, st *store.Store, p *plan.Plan) (plan.Section, error) {
	section, declared := plan.Section{Title: "Subscriptions"}, events.Digests(p.Config())
	leases, conditions, err := liveSubscriptions(ctx, h, st, p)
	if err != nil && len(declared)+len(events.Digests(&p.Previous().Config)) > 0 {
		return section, fmt.Errorf("cannot read the live subscriptions: %w", err)
	}
	fates, kept := map[string]string{}, map[string]bool{}
	for key := range declared {
		fates[key] = "not live, so serve creates it"
	}
	for _, lease := range leases {
		switch key := events.Key(lease.Agent, lease.Name); {
		case declared[key] == lease.Digest:
			kept[key] = true
		case declared[key] != "":
			fates[key] = "serve replaces it, and the new one starts from now"
		case p.Runs(lease.Agent):
			fates[key] = "no longer declared, so serve removes it"
		}
	}
	maps.DeleteFunc(fates, func(key, _ string) bool { return kept[key] })
	for _, c := range conditions {
		if kept[c.Key] && c.State.IsStuck() {
			fates[c.Key] = fmt.Sprintf("%s: %s", c.State, c.Reason)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(fates)) {
		section.Lines = append(section.Lines, key+": "+fates[key])
	}
	return section, nil
}

func liveSubscriptions(ctx context.Context, h *home.Home, st *store.Store, p *plan.Plan) ([]store.Lease, []reconcile.Condition, error) {
	if !hasStore(h, &p.Previous().Config) {
		return nil, nil, nil
	}
	leases, err := st.Leases(ctx)
	if err != nil {
		return nil, nil, err
	}
	conditions, err := st.Conditions(ctx, events.Kind)
	return leases, conditions, err
}
