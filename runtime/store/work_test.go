package store_test

import (
	"testing"
	"time"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
)

func TestFiringsAreRewoundOnlyOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		const source = "automation/triage"
		ctx, s := t.Context(), db.Open()
		noError(t, s.Transact(ctx, func(tx *store.Tx) error {
			return tx.AddWorkQuickly(ctx, store.Work{Source: source, Status: store.WorkSucceeded})
		}))
		rewoundFrom := func(firedAt, seen time.Time) time.Duration {
			must(s.ChangeWork(ctx, 1, func(w *store.Work) error { w.FiredAt = firedAt; return nil }))
			noError(t, s.RewindFirings(ctx, source, seen))
			return time.Until(must(s.Firings(ctx, source, 1))[0]).Abs()
		}
		nextYear := time.Now().AddDate(1, 0, 0)
		// The second is what a replica finds whose clock is a little behind that of the one that got there first.
		if first, second := rewoundFrom(nextYear, nextYear), rewoundFrom(time.Now().Add(30*time.Second), nextYear); max(first, second) > time.Hour {
			t.Errorf("the firing is %v from now, and then %v", first, second)
		}
	})
}
