package work

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"duduclaw.dev/duduclaw/runtime/clock"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

// The breaker: so many firings within its time hold a source back for as long again.
const (
	breakerFirings = 10
	breakerTime    = time.Minute
)

// A pass starts all of one source's work that may start now.
type pass struct {
	*Queue
	source
	result  reconcile.Result
	hasSlot bool
}

func (q *Queue) reconcile(ctx context.Context, key string) (reconcile.Result, error) {
	p := &pass{Queue: q}
	defer func() {
		if p.hasSlot {
			q.slots.release()
		}
	}()
	for {
		if p.source, p.result = q.rules.Load().source(key), (reconcile.Result{State: reconcile.Ready}); !p.declared || p.ended() {
			return q.retire(ctx, p.source)
		}
		q.strays.Delete(key)
		switch again, err := p.step(ctx); {
		case errors.Is(err, store.ErrLocked): // another replica is starting it, or its last attempt is ending
			return reconcile.Result{After: time.Second}, nil
		case err != nil && !errors.Is(err, errOvertaken):
			return reconcile.Result{Fix: `serve keeps trying, and the work waits; "duduclaw doctor" checks the store`}, err
		case err == nil && !again:
			p.result.Gone = p.sender != "" && p.result.After == 0 // a delegation is worth a line of status only while it is held
			return p.result, nil
		}
	}
}

// step moves one piece of work on, and reports whether to look again.
func (p *pass) step(ctx context.Context) (again bool, err error) {
	if id, due, err := p.Store.NextAnswer(ctx, p.key); err != nil {
		return false, err
	} else if id != 0 && !time.Now().Before(due) {
		return true, p.followAnswer(ctx, id)
	} else if id != 0 {
		p.lookAgain(due)
	}
	// The order matters among replicas: whoever sees a piece first in line also sees all that was started before it.
	id, err := p.Store.FirstWork(ctx, p.key, store.WorkQueued)
	if err != nil {
		return false, err
	}
	var w store.Work
	if id != 0 {
		if w, err = p.Store.Work(ctx, id); err != nil || w.Status != store.WorkQueued {
			return true, err
		}
	}
	admit := p.checkBreaker
	if p.responsibility != nil {
		admit = p.checkResponsibility
	}
	if may, err := admit(ctx, w); !may || id == 0 {
		return false, err
	} else if p.automation.RequireApproval {
		return true, p.askApproval(ctx, w)
	}
	return true, p.start(ctx, w)
}

func (p *pass) lookAgain(at time.Time) {
	wait := clock.TimerFor(at)
	p.result.After = min(wait, cmp.Or(p.result.After, wait))
}

// firings lists when the source last fired, newest first. A clock that was set back must not hold it for as long.
func (p *pass) firings(ctx context.Context, limit int) ([]time.Time, error) {
	fired, err := p.Store.Firings(ctx, p.key, limit)
	if len(fired) == 0 || !clock.IsAhead(fired[0]) {
		return fired, err
	} else if err := p.Store.RewindFirings(ctx, p.key, fired[0]); err != nil {
		return nil, err
	}
	return p.Store.Firings(ctx, p.key, limit)
}

// checkBreaker reports whether the next piece may fire. One that an operator retried always may.
func (p *pass) checkBreaker(ctx context.Context, next store.Work) (bool, error) {
	fired, err := p.firings(ctx, breakerFirings)
	if len(fired) < breakerFirings || fired[0].Sub(fired[breakerFirings-1]) >= breakerTime || time.Since(fired[0]) >= breakerTime {
		return err == nil, err
	}
	until := fired[0].Add(breakerTime)
	p.result.State = reconcile.Reconciling
	p.result.Reason = fmt.Sprintf("fired %d times in a minute, so it is held back until %s; its firings wait in the queue", breakerFirings, inUTC(until))
	p.result.Fix = fmt.Sprintf(`if it fires too often, narrow it; "duduclaw work list --source %s" shows what waits`, p.key)
	p.lookAgain(until)
	if last, _ := p.holds.Swap(p.key, until); last != until {
		p.Log.Warn("work is held back by the breaker", "source", p.key, "until", until)
		p.record(home.AuditRecord{Event: "work_held_back", Rule: p.key, Count: breakerFirings})
	}
	return next.Attempt > 1, nil
}

func inUTC(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 MST") }

// retire drops the work of a source that is not to run here.
func (q *Queue) retire(ctx context.Context, s source) (reconcile.Result, error) {
	// During a rolling update, another replica may declare what this one does not.
	const rollingUpdate = 15 * time.Minute
	_, shared, err := q.Store.DB(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	reason, result := "undeclared", reconcile.Result{Gone: true}
	switch {
	case s.declared:
		reason, result = "ended", reconcile.Result{State: reconcile.Ready, Reason: "ended at " + inUTC(s.end())}
		result.After = clock.LongestTimer // in case the clock is ahead, and is put right
	case s.agent != "" && !s.Runs(s.agent):
		if reason = "agent_on_another_host"; shared {
			return reconcile.Result{}, nil
		}
	}
	if shared && !s.declared {
		since, _ := q.strays.LoadOrStore(s.key, time.Now())
		if left := rollingUpdate - time.Since(since.(time.Time)); left > 0 {
			return reconcile.Result{After: left}, nil
		}
	}
	dropped, err := q.Store.RetireSource(ctx, s.key, reason)
	if err != nil {
		return reconcile.Result{}, err
	} else if dropped > 0 {
		q.Log.Warn("dropped waiting work", "source", s.key, "count", dropped, "reason", reason)
		q.record(home.AuditRecord{Event: "work_dropped", Rule: s.key, Reason: reason, Count: dropped})
	}
	return result, nil
}
