package store_test

import (
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
)

// attendAs declares one subscription of nova's for each digest, and returns the leases by digest.
func attendAs(t *testing.T, s *store.Store, me store.Subscriber, digests ...string) map[string]store.Lease {
	t.Helper()
	if me.Declares = map[string]store.Subscription{}; me.Runs == nil {
		me.Runs = func(string) bool { return true }
	}
	for _, digest := range digests {
		me.Declares[digest] = store.Subscription{Agent: "nova", Name: digest, SubscriptionRecord: store.SubscriptionRecord{Arguments: []byte("{}")}}
	}
	leases, _, err := s.Attend(t.Context(), me)
	if err != nil {
		t.Fatal(err)
	}
	byDigest := map[string]store.Lease{}
	for _, lease := range leases {
		byDigest[lease.Digest] = lease
	}
	return byDigest
}

func TestReplicasShareSubscriptions(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		s, a, b := db.Open(), store.Subscriber{Replica: "a"}, store.Subscriber{Replica: "b"}
		want := func(when string, leases map[string]store.Lease, drivers map[string]string) {
			t.Helper()
			got := map[string]string{}
			for digest, lease := range leases {
				got[digest] = lease.Driver
			}
			if !maps.Equal(got, drivers) {
				t.Fatalf("%s: drivers %v, want %v", when, got, drivers)
			}
		}
		id := attendAs(t, s, a, "both", "old")["both"].ID
		want("while they disagree", attendAs(t, s, b, "both", "new"), map[string]string{"both": "a", "old": "a", "new": "b"})
		b.IsDead = func(replica string, _ time.Time) bool { return replica == "a" }
		leases := attendAs(t, s, b, "both", "new")
		want("once a is dead", leases, map[string]string{"both": "b", "new": "b"})
		if leases["both"].ID != id {
			t.Error("the takeover made another subscription")
		}
		if err := s.Leave(t.Context(), "b"); err != nil {
			t.Fatal(err)
		}
		other := store.Subscriber{Replica: "c", Runs: func(agent string) bool { return agent != "nova" }}
		want("on a host of other agents", attendAs(t, s, other), map[string]string{"both": "b", "new": "b"})
		want("once b has left", attendAs(t, s, a, "both"), map[string]string{"both": "a"})
	})
}

func TestEventCursorAndTriggerCommitTogether(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, s := t.Context(), db.Open()
		leases := attendAs(t, s, store.Subscriber{Replica: "a"}, "one", "two")
		one, two, now := leases["one"].ID, leases["two"].ID, time.Now()
		event := func(id string, age time.Duration) store.Event {
			return store.Event{ID: id, Agent: "nova", ReceivedAt: now.Add(-age), Data: []byte(`{"nul":"\u0000"}`)}
		}
		arrivals := []*store.Arrival{
			{SubscriptionID: one, Events: []store.Event{event("x", time.Hour), event("x", 0)}, Cursor: []byte(`"1"`)},
			{SubscriptionID: one},
			{SubscriptionID: two, Events: []store.Event{event("x", 0)}},
			{SubscriptionID: "gone", Events: []store.Event{event("y", 0)}},
		}
		check := func(when string, events int, cursor string) {
			t.Helper()
			stored, err := s.Events(ctx, store.EventFilter{Agent: "nova"})
			sub, subErr := s.Subscription(ctx, one)
			if err != nil || subErr != nil || len(stored) != events || string(sub.Cursor) != cursor {
				t.Fatalf("%s: %d events, cursor %s: %v, %v", when, len(stored), sub.Cursor, err, subErr)
			}
		}
		failure, triggered := errors.New("no room"), 0
		trigger := func(context.Context, *store.Tx, store.Event) error {
			triggered++
			return failure
		}
		if err := s.StoreArrivals(ctx, arrivals, trigger); !errors.Is(err, failure) {
			t.Fatal(err)
		}
		check("after a failed trigger", 0, "")

		failure, triggered = nil, 0
		if err := s.StoreArrivals(ctx, arrivals, trigger); err != nil || triggered != 2 || !arrivals[3].Unknown {
			t.Fatalf("triggered %d times, unknown %v: %v", triggered, arrivals[3].Unknown, err)
		}
		if err := s.StoreArrivals(ctx, arrivals[1:], trigger); err != nil || triggered != 2 {
			t.Fatalf("triggered %d times: %v", triggered, err)
		}
		check("after duplicates", 2, `"1"`)
		if err := s.PruneEvents(ctx, now.Add(-time.Minute)); err != nil {
			t.Fatal(err)
		}
		check("after pruning", 1, `"1"`)

		if _, err := s.UpdateSubscription(ctx, one, func(sub *store.Subscription) error {
			sub.Secrets, sub.Nudge = []byte("secret"), true
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		all, err := s.Subscriptions(ctx, "")
		if nudges := attendAs(t, s, store.Subscriber{Replica: "a"}, "one")["one"].Nudges; err != nil || len(all) != 2 || all[0].Secrets != nil || nudges != 1 {
			t.Errorf("%d nudges, listed %+v: %v", nudges, all, err)
		}
	})
}

func TestEventsFromAWrongClockDoNotHoldUpPruning(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, s, now := t.Context(), db.Open(), time.Now()
		arrival := &store.Arrival{SubscriptionID: attendAs(t, s, store.Subscriber{Replica: "a"}, "one")["one"].ID}
		for _, received := range []time.Time{now.AddDate(10, 0, 0), now.AddDate(0, -1, 0)} {
			for range 1100 { // more than are deleted at once
				arrival.Events = append(arrival.Events, store.Event{ID: store.NewID(), ReceivedAt: received, Data: []byte("{}")})
			}
		}
		noError(t, errors.Join(s.StoreArrivals(ctx, []*store.Arrival{arrival}, nil), s.PruneEvents(ctx, now)))
		if left := must(s.Events(ctx, store.EventFilter{})); len(left) != 1100 || left[len(left)-1].ReceivedAt.Before(now) {
			t.Errorf("%d events are left", len(left))
		}
	})
}

func TestConditionKeepsItsTimeWhileItsStateLasts(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		s, first := db.Open(), time.Unix(100, 0)
		for _, conditions := range [][]reconcile.Condition{
			{{Kind: "k", Key: "a", State: reconcile.Stalled, Since: first}, {Kind: "k", Key: "b", State: reconcile.Ready}, {Kind: "other", Key: "a", State: reconcile.Ready}},
			{{Kind: "k", Key: "a", State: reconcile.Stalled, Reason: "a \x00", Since: time.Now()}, {Kind: "k", Key: "b"}},
		} {
			if err := s.SaveConditions(t.Context(), conditions); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := s.Conditions(t.Context(), "k"); err != nil || len(got) != 1 || !got[0].Since.Equal(first) || got[0].Reason != `a \x00` {
			t.Errorf("conditions %+v: %v", got, err)
		}
	})
}
