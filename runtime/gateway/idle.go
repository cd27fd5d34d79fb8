package gateway

import "time"

// lastUse tells how long something has been left alone. Its owner's lock guards it.
type lastUse struct {
	users int
	at    time.Time
}

func (u *lastUse) enter() { u.users++ }

func (u *lastUse) leave() { u.users, u.at = u.users-1, time.Now() }

func (u *lastUse) idleFor(d time.Duration) bool { return u.users == 0 && time.Since(u.at) >= d }

// An evictable is kept for a client that may come back.
type evictable interface {
	lastUsed() lastUse
	endIfIdle(time.Duration) bool
}

// makeRoom ends the longest unused entry of a full table, and reports whether there is room.
func makeRoom[T evictable](table map[string]T, limit int) bool {
	if len(table) < limit {
		return true
	}
	oldest, oldestUse := "", time.Time{}
	for id, entry := range table {
		if use := entry.lastUsed(); use.users == 0 && (oldest == "" || use.at.Before(oldestUse)) {
			oldest, oldestUse = id, use.at
		}
	}
	if oldest == "" || !table[oldest].endIfIdle(0) {
		return false
	}
	delete(table, oldest)
	return true
}
