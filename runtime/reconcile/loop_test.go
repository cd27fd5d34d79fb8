package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/runtime/reconcile"
)

type ledger struct {
	mu     sync.Mutex
	saved  map[string]reconcile.Condition
	away   bool
	writes int
}

func (l *ledger) Conditions(context.Context, string) ([]reconcile.Condition, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Values(l.saved)), nil
}

func (l *ledger) SaveConditions(_ context.Context, conditions []reconcile.Condition) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.away {
		return errors.New("away")
	}
	l.writes++
	for _, condition := range conditions {
		if l.saved[condition.Key] = condition; condition.State == "" {
			delete(l.saved, condition.Key)
		}
	}
	return nil
}

// after lets time pass, and then looks at or changes the ledger.
func (l *ledger) after(d time.Duration, look func()) {
	time.Sleep(d)
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	look()
}

func start(t *testing.T, reconciler reconcile.Reconciler, recorded ...string) (*reconcile.Loop, *ledger) {
	l := &ledger{saved: map[string]reconcile.Condition{}}
	for _, key := range recorded {
		l.saved[key] = reconcile.Condition{Key: key, State: reconcile.Ready}
	}
	loop := reconcile.New(reconcile.Options{Kind: "thing", Reconcile: reconciler, Ledger: l, Log: slog.New(slog.DiscardHandler), MaxBackoff: time.Minute})
	var running sync.WaitGroup
	running.Go(func() { _ = loop.Run(t.Context()) }) // never fails
	t.Cleanup(running.Wait)
	return loop, l
}

func TestStuckResourcesDelayNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop, ledger := start(t, func(ctx context.Context, key string) (reconcile.Result, error) {
			if key != "fine" {
				<-ctx.Done()
			}
			return reconcile.Result{State: reconcile.Ready}, nil
		})
		var keys []string
		for i := range 1000 {
			keys = append(keys, fmt.Sprint(i))
		}
		loop.Declare("r1", append(keys, "fine"))
		ledger.after(0, func() {
			if got := ledger.saved["fine"]; len(ledger.saved) != 1 || got.State != reconcile.Ready || got.Revision != "r1" {
				t.Errorf("conditions = %v", ledger.saved)
			}
		})
	})
}

func TestFailuresBackOffUpToTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		passes := make(chan time.Time, 100)
		loop, ledger := start(t, func(context.Context, string) (reconcile.Result, error) {
			passes <- time.Now()
			return reconcile.Result{Fix: "plug it in"}, errors.New("no power")
		})
		loop.Declare("r1", []string{"a"})
		last := <-passes
		for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 60, 60} {
			next := <-passes
			if wait, most := next.Sub(last), seconds*time.Second; wait > most || wait < most*4/5 {
				t.Errorf("waited %v, want a little under %v", wait, most)
			}
			last = next
		}
		ledger.after(0, func() {
			if got := ledger.saved["a"]; got.State != reconcile.Stalled || got.Reason != "no power" || got.Fix != "plug it in" || ledger.writes != 1 {
				t.Errorf("after %d writes, condition = %v", ledger.writes, got)
			}
		})
	})
}

func TestRequestsMergeAndPassesFollowAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var passes atomic.Int32
		loop, ledger := start(t, func(context.Context, string) (reconcile.Result, error) {
			passes.Add(1)
			time.Sleep(time.Second)
			return reconcile.Result{State: reconcile.Ready, After: time.Hour}, nil
		})
		synctest.Wait()
		for range 5 {
			loop.Enqueue("a")
		}
		for _, want := range []int32{2, 3} {
			ledger.after(time.Hour, func() {
				if got := passes.Load(); got != want {
					t.Errorf("%d passes, want %d", got, want)
				}
			})
		}
	})
}

func TestRestartInterruptsAPassWithoutFailingIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var passes atomic.Int32
		loop, ledger := start(t, func(ctx context.Context, _ string) (reconcile.Result, error) {
			passes.Add(1)
			<-ctx.Done()
			return reconcile.Result{}, ctx.Err()
		})
		loop.Enqueue("a")
		synctest.Wait()
		loop.Report("a", reconcile.Result{State: reconcile.Ready})
		loop.Restart("a")
		ledger.after(0, func() {
			if passes.Load() != 2 || ledger.saved["a"].State != reconcile.Ready {
				t.Errorf("after %d passes, conditions = %v", passes.Load(), ledger.saved)
			}
		})
	})
}

func TestResourceRemovedWhileNoLoopRanIsCleanedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, ledger := start(t, func(context.Context, string) (reconcile.Result, error) {
			return reconcile.Result{Gone: true}, nil
		}, "old")
		ledger.after(0, func() {
			if len(ledger.saved) != 0 {
				t.Errorf("conditions = %v", ledger.saved)
			}
		})
	})
}

func TestConditionsOutlastAnOutageOfTheLedger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop, ledger := start(t, func(context.Context, string) (reconcile.Result, error) {
			return reconcile.Result{State: reconcile.NeedsLogin}, nil
		})
		ledger.after(0, func() { ledger.away = true })
		loop.Enqueue("a")
		ledger.after(time.Hour, func() { ledger.away = false })
		ledger.after(10*time.Second, func() {
			if ledger.saved["a"].State != reconcile.NeedsLogin {
				t.Errorf("conditions = %v", ledger.saved)
			}
		})
	})
}
