package events

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"duduclaw.dev/duduclaw/runtime/clock"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// eachJump runs a test for a clock that is set ahead, and for one that is set back.
func eachJump(t *testing.T, test func(t *testing.T, jump time.Duration)) {
	for _, jump := range []time.Duration{30 * 24 * time.Hour, 10 * time.Minute, -10 * time.Minute, -30 * 24 * time.Hour} {
		t.Run(jump.String(), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, jump) }) })
	}
}

// drivenBy returns a driver in one mode that has made its first pass, and counts the requests by method.
// Its server grants a day, wants a poll every hour, and has one event for each poll.
func drivenBy(t *testing.T, mode schema.Delivery) (d *driver, pass func(), requests map[string]int) {
	d, requests = newDriver(t), map[string]int{}
	d.manager.Follow(&home.Applied{Revision: "r"})
	d.link = linkTo(func(method string) string {
		requests[method]++
		return fmt.Sprintf(`{"id":"theirs","cursor":"c","nextPollMs":3600000,"events":[{"eventId":"%d","name":"e"}]}`, requests[method])
	})
	d.wanted.modes = []schema.Delivery{mode}
	d.link.listing, d.link.catalog = semaphore.NewWeighted(1), &Catalog{Types: []Type{{Name: "e", Delivery: []schema.Delivery{schema.DeliveryWebhook, schema.DeliveryPoll}}}}
	pass = func() {
		t.Helper()
		if result, err := d.pass(t.Context()); err != nil || result.After > clock.LongestTimer {
			t.Fatalf("looks again after %v: %v", result.After, err)
		}
	}
	pass()
	return d, pass, requests
}

func currentSecret(t *testing.T, d *driver) string {
	sub, err := d.manager.Store.Subscription(t.Context(), d.id)
	if err != nil {
		t.Fatal(err)
	}
	return secretsOf(&sub)[0].Secret
}

func TestClockJumpBringsOneRefreshOrPoll(t *testing.T) {
	for mode, method := range map[schema.Delivery]string{schema.DeliveryWebhook: methodSubscribe, schema.DeliveryPoll: methodPoll} {
		eachJump(t, func(t *testing.T, jump time.Duration) {
			d, pass, requests := drivenBy(t, mode)
			want := func(when string, after time.Duration, count int) {
				t.Helper()
				time.Sleep(after)
				if pass(); requests[method] != count {
					t.Errorf("%s: %d of %s, want %d", when, requests[method], method, count)
				}
			}
			want("before the jump", clock.LongestTimer, 1)
			d.lastPass.Wall = d.lastPass.Wall.Add(-jump)
			want("after it", clock.LongestTimer, 2)
			want("soon after that", clock.LongestTimer, 2)
			want("when the next is due", requestedTTL/2, 3)
		})
	}
}

func TestEventRefusedUnderAWrongClockIsPolledFor(t *testing.T) {
	eachJump(t, func(t *testing.T, jump time.Duration) {
		d, pass, requests := drivenBy(t, schema.DeliveryWebhook)
		refuse := func(secret string, polls int) {
			t.Helper()
			status := deliver(d, secret, "m", time.Now().Add(-jump), `{"eventId":"1","name":"e"}`)
			if pass(); status != http.StatusUnauthorized || requests[methodPoll] != polls {
				t.Fatalf("status %d and %d polls, want %d", status, requests[methodPoll], polls)
			}
		}
		refuse("whsec_AAAA", 0) // a stranger starts nothing
		wantStored(t, d, 0, `"c"`)
		refuse(currentSecret(t, d), 1)
		refuse(currentSecret(t, d), 1) // nor does a replay, within a minute
		wantStored(t, d, 1, `"c"`)
	})
}

func TestClockJumpDoesNotProlongARotatedSecret(t *testing.T) {
	eachJump(t, func(t *testing.T, jump time.Duration) {
		d, pass, _ := drivenBy(t, schema.DeliveryWebhook)
		old := currentSecret(t, d)
		if err := d.update(t.Context(), new(store.Subscription), func(sub *store.Subscription) error {
			secrets := secretsOf(sub).rotated()
			secrets[1].Until = secrets[1].Until.Add(-jump)
			return keepSecrets(sub, secrets)
		}); err != nil {
			t.Fatal(err)
		}
		d.lastPass.Wall = d.lastPass.Wall.Add(-jump)
		pass()
		for _, wait := range []time.Duration{RotationGrace, jump.Abs() - RotationGrace + time.Minute} {
			time.Sleep(wait)
			for secret, want := range map[string]int{old: http.StatusUnauthorized, currentSecret(t, d): http.StatusOK} {
				if got := deliver(d, secret, "m", time.Now(), `{"eventId":"1","name":"e"}`); got != want {
					t.Errorf("after %v more: status %d, want %d", wait, got, want)
				}
			}
		}
	})
}

func TestReplicaIsDeadByItsSilenceWhateverItsClockSays(t *testing.T) {
	eachJump(t, func(t *testing.T, jump time.Duration) {
		d := newDriver(t) // which replica "a" drives
		m, declared := d.manager, &home.Applied{}
		m.Replica = "b"
		m.Follow(declared)
		b := &attendance{Manager: m, config: declared, declared: map[string]*wanted{"nova/incidents": d.wanted}}
		driverAfterABeat := func() string {
			b.beat(t.Context())
			time.Sleep(beatEvery)
			return m.leases[d.digest].Driver
		}
		for range 20 {
			if err := m.Store.Transact(t.Context(), func(tx *store.Tx) error {
				_, err := tx.Exec(`UPDATE subscribers SET seen_at = $1 WHERE replica = 'a'`, time.Now().Add(-jump).UnixMicro())
				return err
			}); err != nil {
				t.Fatal(err)
			} else if driverAfterABeat() != "a" {
				t.Fatal("a live replica lost its subscription")
			}
		}
		for died := time.Now(); driverAfterABeat() != "b"; {
			if time.Since(died) > 30*time.Second {
				t.Fatal("a dead replica keeps its subscription")
			}
		}
	})
}
