package cli

import (
	"context"
	"os"
	"sync/atomic"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/watch"
	"duduclaw.dev/duduclaw/schema"
)

// hostStore stops a host whose store will never be of use to it, and keeps a shared store's audit records.
func (a *app) hostStore(_ *cli.Context, h *host) error {
	st, err := a.store()
	if err != nil {
		return err
	}
	if _, err := os.Stat(h.home.StatePath()); err == nil || st.Shared() {
		h.run(func(ctx context.Context) error { return st.Await(ctx) })
	}
	if !st.Shared() {
		return nil
	}
	var declared atomic.Pointer[schema.Store]
	h.follow(func(state *watch.State) { declared.Store(&state.Config.Store) })
	h.run(func(ctx context.Context) error {
		ops.ShareAudit(ctx, h.home, st, h.log)
		return nil
	})
	h.run(func(ctx context.Context) error {
		ops.PruneAudit(ctx, st, declared.Load, h.log)
		return nil
	})
	return nil
}
