package ops

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"time"

	"duduclaw.dev/duduclaw/runtime/clock"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// ReadAudit calls visit with the selected records, oldest first: the home's
// own, or with a shared store every host's. With follow, it goes on with new
// ones until ctx ends.
func ReadAudit(ctx context.Context, h *home.Home, st *store.Store, filter home.AuditFilter, follow bool, visit func(home.AuditRecord) error) error {
	if !st.Shared() {
		return h.ReadAudit(ctx, filter, follow, visit)
	}
	if err := copyAudit(ctx, h, st); err != nil {
		return err
	}
	if follow { // no serve may be running here
		copying, stop := context.WithCancel(ctx)
		defer stop()
		go ShareAudit(copying, h, st, slog.New(slog.DiscardHandler))
	}
	return st.ReadAudit(ctx, filter, follow, visit)
}

// ShareAudit copies the home's audit log to the store until ctx ends, and once
// more then. Calls write only the log, so none of them waits for the database.
func ShareAudit(ctx context.Context, h *home.Home, st *store.Store, log *slog.Logger) {
	const every, patience, parting = time.Second, time.Minute, 5 * time.Second
	try := func(ctx context.Context, limit time.Duration) error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return copyAudit(ctx, h, st)
	}
	for tick, failing := time.Tick(every), false; ; {
		select {
		case <-tick:
			err := try(ctx, patience)
			if err != nil && !failing && ctx.Err() == nil {
				log.Warn("audit records wait in this home for the store", "error", err)
			}
			failing = err != nil
		case <-ctx.Done():
			if err := try(context.WithoutCancel(ctx), parting); err != nil {
				log.Warn("the last audit records are only in this home", "error", err)
			}
			return
		}
	}
}

// PruneAudit deletes, each hour until ctx ends, the store's records that are older than is then declared.
func PruneAudit(ctx context.Context, st *store.Store, declared func() *schema.Store, log *slog.Logger) {
	const defaultRetention = 90 * 24 * time.Hour
	clock.KeepPruning(ctx, func() {
		retention := cmp.Or(time.Duration(declared().AuditRetention), defaultRetention)
		if err := st.PruneAudit(ctx, time.Now().Add(-retention)); err != nil && ctx.Err() == nil {
			log.Warn("cannot delete old audit records", "error", err)
		}
	})
}

func copyAudit(ctx context.Context, h *home.Home, st *store.Store) error {
	replica, err := ReplicaID(h)
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // it only labels the records
	return st.CopyAudit(ctx, replica, host)
}
