package console

import (
	"cmp"
	"slices"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

func (v *visit) home() error { return v.redirect(v.base + menu(v.role)[0].Path) }

func (v *visit) overview() error {
	inspector := v.Inspector
	inspector.Applied = v.state.Applied
	status := inspector.Status(v.ctx)
	order := []reconcile.State{reconcile.Stalled, reconcile.NeedsLogin, reconcile.Reconciling, reconcile.Ready}
	slices.SortStableFunc(status.Conditions, func(a, b reconcile.Condition) int {
		return cmp.Compare(slices.Index(order, a.State), slices.Index(order, b.State))
	})
	ready := 0
	for _, condition := range status.Conditions {
		if condition.State == reconcile.Ready {
			ready++
		}
	}
	conditions, pages := paginate(v, pageSize, status.Conditions)
	return v.show("overview", "Overview", object{
		"Status": status, "Conditions": conditions, "Pages": pages, "Ready": ready, "Servers": len(v.state.Config.Servers),
		"Problems": append(ops.DescribeStalls(status.StalledSecrets), status.Problems...),
	})
}

// approvals puts the oldest first, so that a new card never takes the place of one that is being read.
func (v *visit) approvals() error {
	pending, err := v.Approvals.List(v.ctx, store.ApprovalFilter{Status: store.ApprovalPending})
	if err != nil {
		return err
	}
	slices.Reverse(pending)
	pending, pages := paginate(v, pageSize, pending)
	recent, err := v.Store.Approvals(v.ctx, store.ApprovalFilter{Limit: pages.Total + 20})
	if err != nil {
		return err
	}
	recent = slices.DeleteFunc(recent, func(a store.Approval) bool { return a.Status == store.ApprovalPending })
	return v.show("approvals", "Approvals", object{"Pending": pending, "Pages": pages, "Ended": recent})
}

func (v *visit) events() error {
	agent := v.query("agent")
	live, err := ops.Subscriptions(v.ctx, v.Store, agent)
	if err != nil {
		return err
	}
	live, pages := paginate(v, pageSize, live)
	events, err := v.Store.Events(v.ctx, store.EventFilter{Agent: agent, Limit: pageSize})
	if err != nil {
		return err
	}
	slices.Reverse(events)
	return v.show("events", "Events", object{"Subscriptions": live, "Pages": pages, "Events": events})
}

func (v *visit) subscribeForm() error {
	page := object{"Agents": v.agents(), "Servers": v.serverNames()}
	if chosen := (byServer{byAgent{v.query("agent")}, v.query("server")}); chosen.Agent != "" && chosen.Server != "" {
		if err := v.requireOwnLink(); err != nil {
			return err
		}
		page["Catalog"], page["Problem"] = discoverEvents(v, chosen)
	}
	return v.show("subscribe", "Subscribe to events", page)
}

func (v *visit) work() error {
	work, err := v.queue().List(v.ctx, store.WorkFilter{Agent: v.query("agent"), Status: store.WorkStatus(v.query("status")), Limit: 2 * pageSize})
	if err != nil {
		return err
	}
	return v.show("work", "Work", work)
}

func (v *visit) workDetail() error {
	work, err := v.queue().Get(v.ctx, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	return v.show("work-detail", "Work "+v.r.PathValue("id"), work)
}

func (v *visit) audit() error {
	filter := home.AuditFilter{Limit: 2 * pageSize, Like: home.AuditRecord{
		Event: v.query("event"), Agent: v.query("agent"), Server: v.query("server"), Actor: v.query("actor"), Verdict: v.query("verdict"),
	}}
	var records []home.AuditRecord
	err := ops.ReadAudit(v.ctx, v.Opener.Home, v.Store, filter, false, func(record home.AuditRecord) error {
		records = append(records, record)
		return nil
	})
	if err != nil {
		return err
	}
	slices.Reverse(records)
	return v.show("audit", "Audit log", records)
}
