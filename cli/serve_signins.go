package cli

import (
	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/watch"
)

// hostSignIns refreshes tokens ahead of time.
func (a *app) hostSignIns(_ *cli.Context, h *host) error {
	opener, st, err := a.openerAndStore(h.log)
	if err != nil {
		return err
	}
	keeper := ops.NewSignInKeeper(opener, st)
	h.follow(func(state *watch.State) { keeper.Declare(state.Applied) })
	h.run(keeper.Run)
	return nil
}
