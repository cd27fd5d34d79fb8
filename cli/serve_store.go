package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/watch"
	"duduclaw.dev/duduclaw/schema/home"
)

// hostStore stops a host whose store will never be of use to it, and keeps a shared store's audit records.
func (a *app) hostStore(_ *cli.Context, h *host) error {
	st, err := a.store()
	if err != nil {
		return err
	}
	if _, err := os.Stat(h.home.StatePath()); err == nil || st.Shared() {
		h.run(func(ctx context.Context) error { return awaitStore(ctx, st) })
	}
	if !st.Shared() {
		return nil
	}
	const defaultRetention = 90 * 24 * time.Hour
	var retention atomic.Int64
	h.follow(func(state *watch.State) {
		retention.Store(int64(cmp.Or(time.Duration(state.Config.Store.AuditRetention), defaultRetention)))
	})
	h.run(func(ctx context.Context) error {
		st.Watch(ctx, store.TopicConditions) // a store notices a silent database only while someone watches
		ops.ShareAudit(ctx, h.home, st, h.log)
		return nil
	})
	h.run(func(ctx context.Context) error {
		for hourly := time.Tick(time.Hour); ; {
			if err := st.PruneAudit(ctx, time.Now().Add(-time.Duration(retention.Load()))); err != nil && ctx.Err() == nil {
				h.log.Warn("cannot delete old audit records", "error", err)
			}
			select {
			case <-ctx.Done():
				return nil
			case <-hourly:
			}
		}
	})
	return nil
}

// awaitStore waits out every failure but those that only an operator can end.
func awaitStore(ctx context.Context, st *store.Store) error {
	for {
		if err := st.Ping(ctx); err == nil || errors.Is(err, home.ErrNewer) || errors.Is(err, store.ErrOtherIdentity) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
}
