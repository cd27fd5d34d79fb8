package events

import (
	"bytes"
	"context"
	"time"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// reportsGap ignores the flag beside a null cursor, which means that the server has no replay at all.
func reportsGap(message []byte) bool {
	return rawjson.IsTrue(message, "truncated") && cursorOf(message) != nil
}

// skipTo counts a gap, and moves the cursor past it unless that is nil.
func skipTo(sub *store.Subscription, cursor []byte) error {
	if catchUpFromHere(sub); cursor != nil {
		sub.Cursor = cursor
	}
	sub.Gaps, sub.LastGapAt = sub.Gaps+1, time.Now().UTC()
	return nil
}

// catchUpFromHere keeps the cursor for catchUp, unless an earlier one is waiting for it.
func catchUpFromHere(sub *store.Subscription) {
	if sub.CatchUp == nil {
		sub.CatchUp = sub.Cursor
	}
}

// catchUp polls once for what a gap skipped, where the server can be polled. It leaves the cursor alone.
func (d *driver) catchUp(ctx context.Context, sub store.Subscription) error {
	from, gaps := sub.CatchUp, sub.Gaps
	if from == nil {
		return nil
	}
	more := sub.Mode == schema.DeliveryPoll || d.catalog.offersPoll(d.Event)
	for cursor, batches := from, 0; more && batches < batchesPerRound; batches++ {
		batch, err := d.link.call(ctx, methodPoll, d.params(cursor))
		if err != nil && ctx.Err() == nil {
			d.manager.Log.Warn("cannot poll for what a gap skipped", "subscription", Key(d.Agent, d.Name), "error", d.link.scrub(err))
		}
		if err != nil && refusedWith(err) == 0 {
			return nil // the server has not answered, so the next round, refresh or stream asks again
		}
		if err := d.manager.intake.take(ctx, &sub, d.eventsIn(&sub, batch), nil); err != nil {
			return err
		}
		cursor = cursorOf(batch)
		more = rawjson.IsTrue(batch, "hasMore") && cursor != nil
	}
	return d.update(ctx, &sub, func(sub *store.Subscription) error {
		if bytes.Equal(sub.CatchUp, from) && sub.Gaps == gaps { // else the answer may be older than another gap
			sub.CatchUp = nil
		}
		return nil
	})
}
