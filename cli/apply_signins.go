package cli

import (
	"context"

	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/runtime/ops"
)

// reportSignIns is one of an applier's Reports.
func (a *app) reportSignIns(ctx context.Context, p *plan.Plan) (plan.Section, error) {
	h, err := a.home()
	if err != nil {
		return plan.Section{}, err
	}
	st, err := a.store()
	if err != nil {
		return plan.Section{}, err
	}
	return ops.ReportSignIns(ctx, h, st, p)
}

// forgetSignIns follows the apply command, but no apply by the watcher.
func (a *app) forgetSignIns(ctx context.Context, p *plan.Plan) error {
	opener, st, err := a.openerAndStore(a.warningLog())
	if err != nil {
		return err
	}
	forgotten, err := ops.ForgetSignIns(ctx, opener.Home, st, opener.Audit, p)
	for _, account := range forgotten {
		a.saySignedOut(account)
	}
	return err
}
