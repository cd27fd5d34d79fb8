package work

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"duduclaw.dev/duduclaw/runtime/clock"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

// checkResponsibility keeps the schedule, and reports whether the next wake may run.
func (p *pass) checkResponsibility(ctx context.Context, next store.Work) (bool, error) {
	p.lookAgain(p.end())
	running, err := p.Store.FirstWork(ctx, p.key, store.WorkRunning)
	if err != nil {
		return false, err
	}
	standing, err := p.Store.Standing(ctx, p.key)
	if err != nil {
		return false, err
	}
	if err := p.keepSchedule(ctx, standing.WokenAt); err != nil {
		return false, err
	}
	if standing.Failures >= cmp.Or(p.responsibility.MaxConsecutiveFailures, 3) {
		p.result.State, p.result.Reason = reconcile.Stalled, fmt.Sprintf("paused, as its last %d runs failed", standing.Failures)
		p.result.Fix = fmt.Sprintf(`find the cause with "duduclaw work list --source %s", then resume with "duduclaw work retry ID"`, p.key)
		return false, nil
	}
	if running != 0 || next.Attempt != 1 { // an operator's retry need not wait
		return running == 0, nil
	}
	perDay := cmp.Or(p.responsibility.MaxRunsPerDay, 96)
	fired, err := p.firings(ctx, perDay)
	if len(fired) == 0 {
		return err == nil, err
	}
	until, limit := fired[0].Add(p.responsibility.MinWakeInterval.Or(schema.MinWakeInterval)), "min_wake_interval"
	if dayOver := fired[len(fired)-1].Add(24 * time.Hour); len(fired) == perDay && dayOver.After(until) {
		until, limit = dayOver, "max_runs_per_day"
	}
	if !time.Now().Before(until) {
		return true, nil
	}
	p.result.Reason = fmt.Sprintf("a wake waits until %s, for %s", inUTC(until), limit)
	p.lookAgain(until)
	return false, nil
}

// keepSchedule queues one wake for all the times that have come since last.
func (p *pass) keepSchedule(ctx context.Context, last time.Time) error {
	if p.responsibility.Schedule == nil {
		return nil
	}
	if clock.IsAhead(last) {
		p.lookAgain(time.Now())
		return p.Store.RestartSchedule(ctx, p.key, last)
	}
	due, err := p.responsibility.Schedule.Next(last)
	if err != nil {
		return err
	}
	if p.lookAgain(due); time.Now().Before(due) {
		p.result.Reason = "next scheduled for " + inUTC(due)
		return nil
	}
	wake := p.work()
	wake.Lane = policy.Normal
	return p.Store.WakeOnSchedule(ctx, wake, last)
}
