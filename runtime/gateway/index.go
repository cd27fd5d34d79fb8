package gateway

import (
	"slices"
	"sync"
	"time"
)

// An index remembers an upstream's latest listings. Its zero value is ready to use.
type index struct {
	mu    sync.Mutex
	lists map[string]*indexed // by method
}

type indexed struct {
	names   map[string]string // own names by public ones
	due     time.Time         // of the listings in flight, if any
	wasLate bool
}

// of finds one list. The lock is held.
func (x *index) of(method string) *indexed {
	if x.lists == nil {
		x.lists = map[string]*indexed{}
	}
	if x.lists[method] == nil {
		x.lists[method] = &indexed{}
	}
	return x.lists[method]
}

func (x *index) store(method string, entries []entry) {
	names := make(map[string]string, len(entries))
	for _, e := range slices.Backward(entries) {
		names[e.public] = e.own
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.of(method).names = names
}

func (x *index) names(method string) map[string]string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.of(method).names
}

// expect says when a listing is due. The time runs from the first that is
// unanswered, so a server that hangs does not hold up each client anew.
func (x *index) expect(method string) time.Time {
	x.mu.Lock()
	defer x.mu.Unlock()
	list := x.of(method)
	if list.due.IsZero() {
		list.due = time.Now().Add(serverPatience)
	}
	return list.due
}

// settle ends a listing, and reports whether clients have missed it. That is
// never so twice in a row, or a server that is always late would be listed for ever.
func (x *index) settle(method string, due time.Time, listed bool) (wasMissed bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	list := x.of(method)
	if list.due = (time.Time{}); listed {
		late := !time.Now().Before(due)
		wasMissed, list.wasLate = late && !list.wasLate, late
	}
	return wasMissed
}
