package reconcile

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/schema/sleep"
)

// A scribe writes conditions in batches, so that no reconciler waits for the
// ledger and none is lost while the ledger is away.
type scribe struct {
	ledger Ledger
	log    *slog.Logger
	wake   chan struct{}

	mu      sync.Mutex
	unsaved map[string]Condition
}

func (s *scribe) note(condition Condition) {
	s.mu.Lock()
	s.unsaved[condition.Key] = condition
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *scribe) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
			persist(ctx, s.log, "save conditions", s.flush)
		}
	}
}

func (s *scribe) flush(ctx context.Context) error {
	s.mu.Lock()
	batch := slices.Collect(maps.Values(s.unsaved))
	s.mu.Unlock()
	if len(batch) == 0 {
		return nil
	}
	if err := s.ledger.SaveConditions(ctx, batch); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, saved := range batch {
		if s.unsaved[saved.Key] == saved {
			delete(s.unsaved, saved.Key)
		}
	}
	return nil
}

// persist tries until it succeeds or ctx ends.
func persist(ctx context.Context, log *slog.Logger, what string, try func(context.Context) error) {
	const longestWait = 10 * time.Second
	for failures := 1; ; failures++ {
		err := try(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		if failures == 1 {
			log.Warn("cannot "+what+"; trying again", "error", err)
		}
		if !sleep.For(ctx, backoff(failures, longestWait)) {
			return
		}
	}
}
