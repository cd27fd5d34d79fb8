package work

import (
	"context"
	"slices"
	"sync"
)

// slots cap the runs at once. Unlike a semaphore's, their number can change.
// Sources get them in the order of asking, so a busy one cannot starve the rest.
type slots struct {
	mu      sync.Mutex
	size    int
	taken   int
	waiting []chan struct{}
}

func (s *slots) resize(size int) { s.change(func() { s.size = size }) }

func (s *slots) release() { s.change(func() { s.taken-- }) }

// acquire fails only when the queue is stopping, and then no longer keeps count.
func (s *slots) acquire(ctx context.Context) error {
	granted := make(chan struct{})
	s.change(func() { s.waiting = append(s.waiting, granted) })
	select {
	case <-granted:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (s *slots) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for edit(); s.taken < s.size && len(s.waiting) > 0; s.taken++ {
		close(s.waiting[0])
		s.waiting = slices.Delete(s.waiting, 0, 1)
	}
}
