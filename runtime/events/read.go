package events

import (
	"context"
	"errors"
	"log/slog"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/sleep"
)

// Read calls each with the stored events, oldest first. With follow it goes on
// to those that any replica stores later, through any outage, until ctx ends.
func Read(ctx context.Context, s *store.Store, filter store.EventFilter, follow bool, each func(store.Event) error) error {
	if !follow {
		return readStored(ctx, s, &filter, each)
	}
	for stored := s.Watch(ctx, store.TopicEvents); ; {
		last, err := s.LastEventSeq(ctx)
		if err == nil {
			err = readStored(ctx, s, &filter, each)
		}
		if err == nil {
			filter.After = max(filter.After, last) // or a filter that seldom matches would search the same events again
		} else if !errors.Is(err, store.ErrUnavailable) && ctx.Err() == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-stored:
		}
	}
}

// readStored reads up to the newest event, and leaves the filter at what comes after those that it has read.
func readStored(ctx context.Context, s *store.Store, filter *store.EventFilter, each func(store.Event) error) error {
	const page = 500
	for {
		query := *filter
		if filter.Limit == 0 {
			query.Limit, query.Oldest = page, true
		}
		events, err := s.Events(ctx, query)
		if err != nil {
			return err
		}
		for _, event := range events {
			if err := each(event); err != nil {
				return err
			}
			filter.After = event.Seq
		}
		if filter.Limit = 0; !query.Oldest || len(events) < page {
			return nil
		}
	}
}

// Relay publishes each event that is stored from now on, until ctx ends.
func Relay(ctx context.Context, s *store.Store, log *slog.Logger, publish func(agent string, payload []byte)) {
	type message struct {
		Type  string      `json:"type"`
		Event store.Event `json:"event"`
	}
	for again := true; again; again = sleep.For(ctx, beatEvery) {
		last, err := s.LastEventSeq(ctx)
		if err == nil {
			err = Read(ctx, s, store.EventFilter{After: last}, true, func(event store.Event) error {
				payload, err := json.Marshal(message{"mcp_event", event})
				if err == nil {
					publish(event.Agent, payload)
				}
				return err
			})
		}
		if ctx.Err() == nil && !errors.Is(err, store.ErrUnavailable) {
			log.Warn("cannot pass events on to open streams", "error", err)
		}
	}
}
