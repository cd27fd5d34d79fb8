package events

import (
	"bytes"
	"context"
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
	wait := min(d.pollFloor, slowestPoll)
	for range batchesPerRound {
		batch, err := d.link.call(ctx, methodPoll, d.params(sub.Cursor))
		if err == nil {
			err = d.storeBatch(ctx, sub, batch)
		}
		if err != nil {
			return err
		}
		if !rawjson.IsTrue(batch, "hasMore") {
			wait = millisecondsOf(batch, "nextPollMs", d.pollFloor, slowestPoll)
			break
		}
	}
	d.due = time.Now().Add(wait)
	return d.catchUp(ctx, *sub)
}

func (d *driver) storeBatch(ctx context.Context, sub *store.Subscription, batch []byte) error {
	if err := d.accepted(ctx, sub, schema.DeliveryPoll); err != nil {
		return err
	}
	if reportsGap(batch) {
		// The cursor moves below, together with the batch's events.
		if err := d.update(ctx, sub, func(sub *store.Subscription) error { return skipTo(sub, nil) }); err != nil {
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
