package wire

import "sync"

// Steps lets one Cancel withdraw a request that goes through several steps,
// whichever of them is current. Its zero value is ready to use.
type Steps struct {
	mu        sync.Mutex
	cancelled bool
	count     int
	current   Cancel
}

// Take runs the next step, unless the request is cancelled. The step may
// finish, and lead to another, before it returns.
func (s *Steps) Take(step func() Cancel) {
	s.mu.Lock()
	s.count++
	number, cancelled := s.count, s.cancelled
	s.mu.Unlock()
	if cancelled {
		return
	}
	cancel := step()
	s.mu.Lock()
	if cancelled = s.cancelled; s.count == number {
		s.current = cancel
	}
	s.mu.Unlock()
	if cancelled {
		cancel("")
	}
}

// Cancel withdraws the current step, and keeps any other from starting.
func (s *Steps) Cancel(reason string) {
	s.mu.Lock()
	s.cancelled = true
	cancel := s.current
	s.mu.Unlock()
	if cancel != nil {
		cancel(reason)
	}
}
