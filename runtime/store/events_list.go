package store

import (
	"context"
	"slices"
	"time"
)

// An EventFilter picks events. Its zero fields pick all.
type EventFilter struct {
	Agent, Server, Subscription, Name string
	Suspicious                        bool
	Since                             time.Time
	After                             int64 // a Seq
	Limit                             int
	Oldest                            bool // Limit keeps the first of them, and not the last
}

// Events lists events, oldest first.
func (s *Store) Events(ctx context.Context, filter EventFilter) ([]Event, error) {
	var picked criteria
	picked.and("seq > %s", filter.After)
	picked.equal("agent", filter.Agent)
	picked.equal("server", filter.Server)
	picked.equal("subscription", filter.Subscription)
	picked.equal("name", filter.Name)
	if filter.Suspicious {
		picked.tests = append(picked.tests, "suspicious") // as its index has it
	}
	if !filter.Since.IsZero() {
		picked.and("received_at >= %s", micros(filter.Since))
	}
	order := "DESC"
	if filter.Oldest {
		order = "ASC"
	}
	fields := func(e *Event) []any {
		return []any{&e.Seq, &e.SubscriptionID, &e.ID, &e.Agent, &e.Subscription, &e.Server, &e.Name, &e.Lane,
			(*micros)(&e.OccurredAt), (*micros)(&e.ReceivedAt), &e.Suspicious, &e.Truncated, (*[]byte)(&e.Data)}
	}
	events, err := queryAll(ctx, s, fields, `
		SELECT seq, subscription_id, event_id, agent, subscription, server, name, lane, occurred_at, received_at, suspicious, truncated, data
		FROM events`+picked.where()+` ORDER BY seq `+order+rowLimit(filter.Limit), picked.args...)
	if !filter.Oldest {
		slices.Reverse(events)
	}
	return events, err
}

// LastEventSeq is the Seq of the newest event, or 0.
func (s *Store) LastEventSeq(ctx context.Context) (int64, error) {
	return queryOne(ctx, s, column[int64], `SELECT COALESCE(MAX(seq), 0) FROM events`)
}
