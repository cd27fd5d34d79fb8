// Package work runs what events, schedules and agents have queued in the store.
//
// Each source of work is a key of a reconcile loop, so none delays another. A
// replica claims a piece by changing its status, and holds a lock in the store
// while it runs: running work whose lock is free was interrupted.
package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/runtime/approval"
	"duduclaw.dev/duduclaw/runtime/clock"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/sleep"
)

// Kind is that of the sources' conditions, and of the approvals that work asks for.
const Kind = "work"

const retention = 30 * 24 * time.Hour

// A Queue is one replica's part in running the work of a store.
type Queue struct {
	*approval.Broker
	binary   string
	redactor func(agent string) (*redact.Redactor, error)
	rules    atomic.Pointer[rules]
	loop     *reconcile.Loop
	slots    slots
	holds    sync.Map // by source, the end of the last hold that was reported
	strays   sync.Map // by source, since when it has been undeclared

	ctx  context.Context // of Run, as a run outlasts the pass that starts it
	runs sync.WaitGroup
}

// New returns a queue over a broker's home and store, which runs agents with
// binary. Call Declare before anything else.
func New(broker *approval.Broker, binary string, redactor func(agent string) (*redact.Redactor, error)) *Queue {
	q := &Queue{Broker: broker, binary: binary, redactor: redactor}
	q.rules.Store(&rules{Applied: &home.Applied{}})
	q.loop = reconcile.New(reconcile.Options{Kind: Kind, Reconcile: q.reconcile, Ledger: q.Store, Log: q.Log, MaxBackoff: 10 * time.Second})
	return q
}

// Declare puts a config in force.
func (q *Queue) Declare(applied *home.Applied) {
	r, err := compile(applied)
	if err != nil {
		q.Log.Error("cannot read the applied automations, so the last ones stay in force", "error", err)
		return
	}
	q.rules.Store(r)
	q.slots.resize(cmp.Or(r.Config.Work.Concurrency, 4))
	q.loop.Declare(r.Revision, r.sources)
}

// Run works until ctx ends, and then stops what is running.
func (q *Queue) Run(ctx context.Context) error {
	q.ctx = ctx
	defer q.runs.Wait()
	q.runs.Go(func() { q.watch(ctx) })
	prune := func() { q.report(ctx, "delete old work", q.Store.PruneWork(ctx, time.Now().Add(-retention))) }
	q.runs.Go(func() { clock.KeepPruning(ctx, prune) })
	return q.loop.Run(ctx)
}

// report logs a chore's failure, unless that is an outage of the store, which others report.
func (q *Queue) report(ctx context.Context, chore string, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrUnavailable) {
		q.Log.Error("cannot "+chore, "error", err)
	}
}

// watch looks over the queue when it changes, and now and then while a replica could die unnoticed.
func (q *Queue) watch(ctx context.Context) {
	const rest, whileBusy, whileIdle = 50 * time.Millisecond, 5 * time.Second, time.Hour
	changes, answers := q.Store.Watch(ctx, store.TopicWork), q.Store.Watch(ctx, store.TopicApprovals)
	for ; ctx.Err() == nil; sleep.For(ctx, rest) { // the rest keeps a flood of events from being one of queries
		running, err := Reap(ctx, q.Store, q.Audit)
		sources, listErr := q.Store.WaitingSources(ctx)
		for _, source := range sources {
			q.loop.Enqueue(source)
		}
		err = cmp.Or(err, listErr)
		q.report(ctx, "look over the queue of work", err)
		pause := whileIdle
		if running > 0 || err != nil {
			pause = whileBusy
		}
		select {
		case <-changes:
		case <-answers:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func runLock(id int64) string { return fmt.Sprint("work/", id) }

// Reap records the end of work whose process has died, and counts that which still runs.
func Reap(ctx context.Context, s *store.Store, audit home.Auditor) (running int, err error) {
	claimed, err := s.ListWork(ctx, store.WorkFilter{Status: store.WorkRunning})
	for _, w := range claimed {
		if alive, err := s.Held(ctx, runLock(w.ID)); err != nil {
			return running, err
		} else if alive {
			running++
		} else if w, err = advance(ctx, s, w, interrupt); err == nil {
			_ = audit.Record(auditRecord("work_finished", w)) // the store has it
		} else if !errors.Is(err, errOvertaken) {
			return running, err
		}
	}
	return running, err
}

// interrupt reports an agent's run, which may have done anything, and queues a
// message again, which is better sent twice than never.
func interrupt(w *store.Work) {
	w.Status, w.Reason = store.WorkInterrupted, "serve stopped, or lost the store, during the run; it may have done part of its job"
	if w.Channel != "" {
		w.Status, w.Reason = store.WorkQueued, ""
	}
}

var errOvertaken = errors.New("someone else has moved the work on")

// advance changes work, if it still stands as it was seen.
func advance(ctx context.Context, s *store.Store, seen store.Work, change func(*store.Work)) (store.Work, error) {
	return s.ChangeWork(ctx, seen.ID, func(w *store.Work) error {
		if w.Status != seen.Status || w.Attempt != seen.Attempt {
			return errOvertaken
		}
		change(w)
		return nil
	})
}

func auditRecord(event string, w store.Work) home.AuditRecord {
	return home.AuditRecord{Event: event, ID: fmt.Sprint(w.ID), Agent: w.Agent, Rule: w.Source, Lane: string(w.Lane), Outcome: string(w.Status)}
}

func (q *Queue) record(record home.AuditRecord) {
	if err := q.Audit.Record(record); err != nil {
		q.Log.Error("cannot write the audit log", "error", err)
	}
}
