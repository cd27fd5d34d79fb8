package store

import (
	"context"
	"fmt"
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
	where, args := "seq > $1", []any{filter.After}
	and := func(applies bool, test string, value any) {
		if applies {
			args = append(args, value)
			where += fmt.Sprintf(" AND %s $%d", test, len(args))
		}
	}
	and(filter.Agent != "", "agent =", filter.Agent)
	and(filter.Server != "", "server =", filter.Server)
	and(filter.Subscription != "", "subscription =", filter.Subscription)
	and(filter.Name != "", "name =", filter.Name)
	and(filter.Suspicious, "suspicious =", true)
	and(!filter.Since.IsZero(), "received_at >=", micros(filter.Since))
	order := "DESC"
	if filter.Oldest {
		order = "ASC"
	}
	fields := func(e *Event) []any {
		return []any{&e.Seq, &e.SubscriptionID, &e.ID, &e.Agent, &e.Subscription, &e.Server, &e.Name, &e.Lane,
			(*micros)(&e.OccurredAt), (*micros)(&e.ReceivedAt), &e.Suspicious, &e.Truncated, (*[]byte)(&e.Data)}
	}
	events, err := queryAll(ctx, s, fields, fmt.Sprintf(`
		SELECT seq, subscription_id, event_id, agent, subscription, server, name, lane, occurred_at, received_at, suspicious, truncated, data
		FROM events WHERE %s ORDER BY seq %s LIMIT %d`, where, order, rowLimit(filter.Limit)), args...)
	if !filter.Oldest {
		slices.Reverse(events)
	}
	return events, err
}

// LastEventSeq is the Seq of the newest event, or 0.
func (s *Store) LastEventSeq(ctx context.Context) (int64, error) {
	return queryOne(ctx, s, column[int64], `SELECT COALESCE(MAX(seq), 0) FROM events`)
}
