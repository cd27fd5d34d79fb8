package cli

import (
	"context"

	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/runtime/ops"
)

// reportSubscriptions is one of an applier's Reports.
func (a *app) reportSubscriptions(ctx context.Context, p *plan.Plan) (plan.Section, error) {
	h, err := a.home()
	if err != nil {
		return plan.Section{}, err
	}
	state, err := a.store()
	if err != nil {
		return plan.Section{}, err
	}
	return ops.ReportSubscriptions(ctx, h, state, p)
}
