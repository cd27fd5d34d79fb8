package ops

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

// A LockWatch remembers which tools the lock file hides, since finding out reads
// a file for each grant, and the console's overview asks every few seconds.
type LockWatch struct {
	mu         sync.Mutex
	revision   string
	listed     time.Time
	conditions []reconcile.Condition
}

func (w *LockWatch) drift(h *home.Home, applied *home.Applied) ([]reconcile.Condition, error) {
	const stampPrecision = 2 * time.Second // within which another listing could get the same time
	w.mu.Lock()
	defer w.mu.Unlock()
	listed := h.LastListed()
	if w.revision == applied.Revision && w.listed.Equal(listed) {
		return w.conditions, nil
	}
	settled := time.Since(listed) > stampPrecision
	conditions, err := lockDrift(h, applied)
	if err == nil && settled {
		w.revision, w.listed, w.conditions = applied.Revision, listed, conditions
	}
	return conditions, err
}

// lockDrift finds the servers that last listed tools which the lock file hides.
func lockDrift(h *home.Home, applied *home.Applied) (conditions []reconcile.Condition, err error) {
	const longest = 200
	agents := slices.Sorted(maps.Keys(applied.Config.Agents))
	for _, server := range slices.Sorted(maps.Keys(applied.Pins)) {
		pins, err := h.ReadPins(applied.Pins[server])
		if err != nil {
			return conditions, err
		}
		granted := slices.DeleteFunc(slices.Clone(agents), func(agent string) bool {
			_, has := applied.Config.Agents[agent].Servers[server]
			return !has
		})
		for _, listing := range h.ReadListings(granted, server) {
			hidden := hiddenTools(listing.Tools, pins.Tools)
			if len(hidden) == 0 {
				continue
			}
			reason := fmt.Sprintf("%s hidden, as new or changed since the lock: %s", text.Count(len(hidden), "tool"), text.Clip(strings.Join(hidden, ", "), longest))
			for _, agent := range listing.Agents {
				conditions = append(conditions, reconcile.Condition{
					Kind: "lock", Key: agent + "/" + server, State: reconcile.Stalled, Revision: applied.Revision,
					Reason: reason, Fix: `run "duduclaw lock", review what it changes, and apply`,
				})
			}
		}
	}
	return conditions, nil
}

func hiddenTools(listed, locked lockfile.Tools) (hidden []string) {
	for name, tool := range listed {
		if pin := locked.Check(name, tool); pin == policy.PinMissing || pin == policy.PinChanged {
			hidden = append(hidden, name)
		}
	}
	slices.Sort(hidden)
	return hidden
}
