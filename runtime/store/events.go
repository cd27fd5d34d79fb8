package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/policy"
)

// TopicEvents changes when an event is stored.
const TopicEvents Topic = "events"

// An Event is one that a server sent. Its ID and Data are the server's, and so are not to be trusted.
type Event struct {
	Seq            int64          `json:"seq"` // rises in the order of commit
	ID             string         `json:"id"`  // the eventId, which is unique within a subscription
	Name           string         `json:"name"`
	Agent          string         `json:"agent_id"`
	Server         string         `json:"server"`
	Subscription   string         `json:"subscription"` // its name in the config
	SubscriptionID string         `json:"subscription_id"`
	Lane           policy.Lane    `json:"lane"`
	OccurredAt     time.Time      `json:"timestamp,omitzero"`
	ReceivedAt     time.Time      `json:"received_at"`
	Suspicious     bool           `json:"suspicious"`
	Truncated      bool           `json:"truncated"` // Data is a string with the start of what was sent
	Data           jsontext.Value `json:"data"`

	// These two are not read back.
	MessageID string         `json:"-"` // the webhook-id that it came under, if any
	Sent      jsontext.Value `json:"-"` // Data before it was redacted and cut, for conditions; never stored
}

// An EventTrigger runs inside the transaction that stores a new event, so what
// it writes through tx is committed with the event or not at all. It may run
// again for the same event after a rollback, and must be quick. The event has no Seq yet.
type EventTrigger func(ctx context.Context, tx *Tx, event Event) error

// An Arrival is what came in for one subscription at one time.
type Arrival struct {
	SubscriptionID string
	Events         []Event
	Cursor         []byte // nil leaves it as it is

	// Set by StoreArrivals.
	Stored  int  // the events that were not duplicates
	Unknown bool // there is no such subscription, and nothing was stored
}

// StoreArrivals stores events, cursors and what trigger adds, all or nothing. Trigger may be nil.
func (s *Store) StoreArrivals(ctx context.Context, arrivals []*Arrival, trigger EventTrigger) error {
	return s.Transact(ctx, func(tx *Tx) error {
		// Whoever has seen one seq must have seen all before it.
		if err := tx.Serialize(ctx, "subscriptions"); err != nil {
			return err
		}
		live, err := tx.advanceCursors(ctx, arrivals)
		if err != nil {
			return err
		}
		for _, arrival := range arrivals {
			if arrival.Stored, arrival.Unknown = 0, !live[arrival.SubscriptionID]; arrival.Unknown {
				continue
			}
			if err := tx.insertEvents(ctx, arrival, trigger); err != nil {
				return err
			}
		}
		return nil
	})
}

// advanceCursors writes each subscription's last cursor, and returns those that exist.
func (tx *Tx) advanceCursors(ctx context.Context, arrivals []*Arrival) (map[string]bool, error) {
	cursors := map[string][]byte{}
	for _, arrival := range arrivals {
		if id := arrival.SubscriptionID; arrival.Cursor != nil || cursors[id] == nil {
			cursors[id] = arrival.Cursor
		}
	}
	live := make(map[string]bool, len(cursors))
	for id, cursor := range cursors {
		changed, err := tx.execOften(ctx, `UPDATE subscriptions SET position = COALESCE($1, position) WHERE id = $2`, cursor, id)
		if err != nil {
			return nil, err
		}
		live[id] = changed > 0
	}
	return live, nil
}

func (tx *Tx) insertEvents(ctx context.Context, arrival *Arrival, trigger EventTrigger) error {
	for _, e := range arrival.Events {
		messageID := sql.NullString{String: e.MessageID, Valid: e.MessageID != ""}
		inserted, err := tx.execOften(ctx, `
			INSERT INTO events (subscription_id, event_id, message_id, agent, subscription, server, name, lane, occurred_at, received_at, suspicious, truncated, data)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) ON CONFLICT DO NOTHING`,
			arrival.SubscriptionID, e.ID, messageID, e.Agent, e.Subscription, e.Server, e.Name, string(e.Lane),
			micros(e.OccurredAt), micros(e.ReceivedAt), e.Suspicious, e.Truncated, []byte(e.Data))
		if err != nil {
			return err
		} else if inserted == 0 {
			continue
		}
		arrival.Stored++
		tx.Notify(TopicEvents)
		if trigger != nil {
			if err := trigger(ctx, tx, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// PruneEvents deletes the events received before a time, a few at once so that intake goes on.
func (s *Store) PruneEvents(ctx context.Context, before time.Time) error {
	for after := int64(0); ; {
		last, err := queryOne(ctx, s, column[int64], `SELECT COALESCE(MAX(seq), 0) FROM (
			SELECT seq FROM events WHERE seq > $1 AND received_at < $2 ORDER BY seq LIMIT 1000) AS oldest`, after, micros(before))
		if last == 0 || err != nil {
			return err
		}
		if _, err := s.exec(ctx, `DELETE FROM events WHERE seq > $1 AND received_at < $2 AND seq <= $3`, after, micros(before), last); err != nil {
			return err
		}
		after = last
	}
}
