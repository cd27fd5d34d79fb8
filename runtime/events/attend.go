package events

import (
	"context"
	"maps"
	"slices"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

// A replica shows that it is alive at each beat. One that cannot stops driving
// before the others take it for dead, and they take over within a beat of that.
const (
	beatEvery   = 5 * time.Second
	giveUpAfter = 2 * beatEvery
	deadAfter   = 4 * beatEvery
)

// An attendance is this replica's standing among those that share the store.
type attendance struct {
	*Manager
	config   *home.Applied
	declared map[string]*wanted
	claims   []string
	// former keeps the way to a server whose subscription is no longer declared, until it is removed.
	former map[string]*bridge.Definition // by digest

	announced bool      // the loop knows of config
	inTouch   bool      // the last beat reached the store
	heard     time.Time // when the last that did began
	others    map[string]sighting
}

// A sighting is another replica's beat, and since when it has been its last.
type sighting struct{ beat, since time.Time }

func (m *Manager) attend(ctx context.Context) {
	a := &attendance{Manager: m, former: map[string]*bridge.Definition{}}
	nudged := m.Store.Watch(ctx, store.TopicSubscriptions)
	for ctx.Err() == nil {
		var next <-chan time.Time
		if idle := a.beat(ctx); !idle {
			next = time.After(beatEvery)
		}
		select {
		case <-ctx.Done():
		case <-m.wake:
		case <-nudged:
		case <-next:
		}
	}
	leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = m.Store.Leave(leaving, m.Replica) // otherwise the others take over a little later
}

// beat reports whether there is nothing to attend to.
func (a *attendance) beat(ctx context.Context) (idle bool) {
	if config := a.applied.Load(); config != a.config {
		for _, w := range a.declared {
			a.former[w.digest] = w.server
		}
		a.config, a.declared, a.announced = config, a.declare(&config.Config, a.declared), false
		if a.Claims != nil && a.Store.Shared() {
			a.claims = a.Claims(&config.Config)
		}
	}
	timed, cancel := context.WithTimeout(ctx, beatEvery)
	defer cancel()
	began := time.Now()
	me, others := a.subscriber(), map[string]sighting{}
	// Only our own timers count, so no replica's wall clock can keep it alive or kill another.
	me.IsDead = func(replica string, beat time.Time) bool {
		if others[replica] = a.others[replica]; !others[replica].beat.Equal(beat) {
			others[replica] = sighting{beat, time.Now()}
		}
		return time.Since(others[replica].since) >= deadAfter
	}
	leases, removed, err := a.Store.Attend(timed, me)
	if err != nil {
		if ctx.Err() == nil {
			a.missBeat(err)
		}
		return false
	}
	a.inTouch, a.heard, a.others = true, began, others
	byDigest := make(map[string]store.Lease, len(leases))
	for _, lease := range leases {
		byDigest[lease.Digest] = lease
	}
	before := a.publish(byDigest)
	for _, sub := range removed {
		a.revoke(ctx, sub, before)
	}
	maps.DeleteFunc(a.former, func(digest string, _ *bridge.Definition) bool { return byDigest[digest].ID == "" })
	return len(leases) == 0 && len(a.claims) == 0
}

func (a *attendance) subscriber() store.Subscriber {
	me := store.Subscriber{Replica: a.Replica, Declares: make(map[string]store.Subscription, len(a.declared))}
	me.Runs, me.Claims = a.config.Runs, a.claims
	for _, w := range a.declared {
		me.Declares[w.digest] = w.Subscription
	}
	return me
}

func (a *attendance) missBeat(err error) {
	if a.inTouch {
		a.Log.Warn("subscriptions wait for the store", "error", err)
	}
	a.inTouch, a.others = false, nil // nobody could beat during an outage of the store, so each gets its time again
	if time.Since(a.heard) >= giveUpAfter || !a.announced {
		a.publish(nil)
	}
}

// publish puts declarations and leases in force, wakes the keys that they
// concern, and returns the earlier leases.
func (a *attendance) publish(leases map[string]store.Lease) map[string]store.Lease {
	live := make(map[string]bool, len(leases))
	for _, lease := range leases {
		live[Key(lease.Agent, lease.Name)] = true
	}
	a.mu.Lock()
	wantedBefore, before := a.wanted, a.leases
	a.wanted, a.leases, a.live = a.declared, leases, live
	a.mu.Unlock()

	for key, w := range wantedBefore {
		was, is := before[w.digest], leases[w.digest]
		if a.declared[key] != w || was.Driver != is.Driver || was.ID != is.ID {
			a.loop.Restart(key)
		} else if was.Nudges != is.Nudges {
			a.loop.Enqueue(key)
		}
	}
	for digest, was := range before {
		if _, kept := leases[digest]; !kept {
			a.receiver.forget(was.ID)
			a.loop.Enqueue(Key(was.Agent, was.Name))
		}
	}
	if !a.announced || before == nil && leases != nil {
		a.loop.Declare(a.config.Revision, slices.Collect(maps.Keys(a.declared)))
		a.announced = true
	}
	return before
}

// revoke tells the server, as best it can, of a subscription that has been deleted here.
func (a *attendance) revoke(ctx context.Context, sub store.Subscription, leases map[string]store.Lease) {
	a.intake.audit(&sub, home.AuditRecord{Event: auditRevoked})
	if sub.Webhook.URL == "" {
		return
	}
	server, _ := a.Opener.Define(sub.Agent, sub.Server) // nil if the grant went too
	for digest, lease := range leases {
		if lease.ID == sub.ID && a.former[digest] != nil {
			server = a.former[digest]
		}
	}
	if server != nil {
		a.chores.Go(func() {
			link := a.links.acquire(server)
			defer a.links.release(link)
			a.unsubscribe(ctx, link, &sub)
		})
	}
}
