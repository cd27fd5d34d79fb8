package reconcile

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// A State sums up how a resource is doing.
type State string

// The states.
const (
	Ready       State = "Ready"
	Reconciling State = "Reconciling"
	NeedsLogin  State = "NeedsLogin"
	Stalled     State = "Stalled"
)

// A Condition is what a reconciler last found out about one resource.
type Condition struct {
	Kind     string    `json:"kind"`
	Key      string    `json:"key"`
	State    State     `json:"state"`
	Reason   string    `json:"reason,omitzero"`
	Fix      string    `json:"fix,omitzero"`
	Revision string    `json:"revision,omitzero"` // of the config that it saw
	Since    time.Time `json:"since,omitzero"`    // when it entered this state
}

// A Ledger keeps conditions where other processes can read them.
type Ledger interface {
	// Conditions lists those of one kind, or all if kind is empty.
	Conditions(ctx context.Context, kind string) ([]Condition, error)
	// SaveConditions writes them all at once. One with no State is deleted.
	SaveConditions(ctx context.Context, conditions []Condition) error
}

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
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff(failures, longestWait)):
		}
	}
}
