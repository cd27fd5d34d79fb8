package gateway

import (
	"maps"
	"sync/atomic"
	"time"
)

// A usage tells how long something has been left alone. It is entered under
// the lock of the table that holds it, so that it cannot be evicted meanwhile.
type usage struct {
	users atomic.Int32
	left  atomic.Int64 // in Unix nanoseconds
}

func (u *usage) enter() { u.users.Add(1) }

func (u *usage) leave() {
	u.left.Store(time.Now().UnixNano())
	u.users.Add(-1)
}

func (u *usage) isContended() bool { return u.users.Load() > 1 }

// idleTime is negative while it is in use.
func (u *usage) idleTime() time.Duration {
	if u.users.Load() > 0 {
		return -1
	}
	return max(0, time.Since(time.Unix(0, u.left.Load())))
}

// An evictable is kept for a client that may come back.
type evictable interface {
	idleTime() time.Duration
	evict()
}

// A table holds one key's sessions or feeds, by id. The holder's lock guards it.
type table[T evictable] map[string]T

// makeRoom evicts the longest unused entry of a full table, and reports whether there is room.
func (t table[T]) makeRoom(limit int) bool {
	if len(t) < limit {
		return true
	}
	oldest, longest := "", time.Duration(-1)
	for id, entry := range t {
		if idle := entry.idleTime(); idle > longest {
			oldest, longest = id, idle
		}
	}
	if oldest == "" {
		return false
	}
	t[oldest].evict()
	delete(t, oldest)
	return true
}

func (t table[T]) sweep(lifetime time.Duration) {
	maps.DeleteFunc(t, func(_ string, entry T) bool {
		expired := entry.idleTime() >= lifetime
		if expired {
			entry.evict()
		}
		return expired
	})
}
