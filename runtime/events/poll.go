package events

import (
	"bytes"
	"context"
	"slices"
	"time"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	batchesPerRound = 10
	slowestPoll     = time.Hour
)

// poll makes one round, if one is due.
func (d *driver) poll(ctx context.Context, sub *store.Subscription) error {
	if time.Now().Before(d.due) {
		return nil
	}
	for range batchesPerRound {
		batch, err := d.link.call(ctx, methodPoll, d.params(sub.Cursor))
		if err == nil {
			err = d.storeBatch(ctx, sub, batch)
		}
		if err != nil {
			return err
		}
		if !rawjson.IsTrue(batch, "hasMore") {
			d.due = time.Now().Add(millisecondsOf(batch, "nextPollMs", d.pollFloor, slowestPoll))
			return nil
		}
	}
	d.due = time.Now().Add(min(d.pollFloor, slowestPoll))
	return nil
}

func (d *driver) storeBatch(ctx context.Context, sub *store.Subscription, batch []byte) error {
	if err := d.accepted(ctx, sub, schema.DeliveryPoll); err != nil {
		return err
	}
	if reportsGap(batch) {
		// Polling again from the same cursor would skip the same events.
		if err := d.update(ctx, sub, flagGap); err != nil {
			return err
		}
		d.manager.intake.audit(sub, home.AuditRecord{Event: auditControl, Outcome: "gap"})
	}
	events, cursor := d.eventsIn(sub, batch), cursorOf(batch)
	if len(events) == 0 && (cursor == nil || bytes.Equal(cursor, sub.Cursor)) {
		return nil
	}
	err := d.manager.intake.take(ctx, sub, events, cursor)
	if err == nil && cursor != nil {
		sub.Cursor = cursor
	}
	return err
}

func (d *driver) eventsIn(sub *store.Subscription, batch []byte) (events []store.Event) {
	for body := range rawjson.Elements(rawjson.Get(batch, "events")) {
		if event, err := readEvent(sub, body); err == nil {
			events = append(events, event)
		} else {
			d.manager.intake.reject(sub, err)
		}
	}
	return events
}

// reportsGap ignores the flag beside a null cursor, which means that the server has no replay at all.
func reportsGap(message []byte) bool {
	return rawjson.IsTrue(message, "truncated") && cursorOf(message) != nil
}

func flagGap(sub *store.Subscription) error {
	sub.Gaps, sub.LastGapAt = sub.Gaps+1, time.Now().UTC()
	return nil
}

// skipTo moves the cursor past a gap, and keeps the one before it to catch up from.
func skipTo(sub *store.Subscription, cursor []byte) error {
	if sub.CatchUp == nil {
		sub.CatchUp = sub.Cursor
	}
	if cursor != nil {
		sub.Cursor = cursor
	}
	return flagGap(sub)
}

// catchUp polls once for what a gap skipped, where the server can be polled. It leaves the cursor alone.
func (d *driver) catchUp(ctx context.Context, sub store.Subscription) error {
	from := sub.CatchUp
	if from == nil {
		return nil
	}
	offered := d.catalog.find(d.Event)
	more := offered != nil && slices.Contains(offered.Delivery, schema.DeliveryPoll)
	for cursor, batches := from, 0; more && batches < batchesPerRound; batches++ {
		batch, err := d.link.call(ctx, methodPoll, d.params(cursor))
		if err != nil && ctx.Err() == nil {
			d.manager.Log.Warn("cannot poll for what a gap skipped", "subscription", Key(d.Agent, d.Name), "error", d.link.scrub(err))
		}
		if err != nil && refusedWith(err) == 0 {
			return nil // the server has not answered, so the next refresh or stream asks again
		}
		if err := d.manager.intake.take(ctx, &sub, d.eventsIn(&sub, batch), nil); err != nil {
			return err
		}
		cursor = cursorOf(batch)
		more = rawjson.IsTrue(batch, "hasMore") && cursor != nil
	}
	return d.update(ctx, &sub, func(sub *store.Subscription) error {
		if bytes.Equal(sub.CatchUp, from) {
			sub.CatchUp = nil
		}
		return nil
	})
}
