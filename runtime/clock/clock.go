// Package clock allows for a wall clock that is set, forwards or back, and for
// a machine that sleeps. Timers notice neither, and stored times cannot follow.
package clock

import (
	"context"
	"time"

	"duduclaw.dev/duduclaw/schema/sleep"
)

// Slack is how far clocks may differ, or be corrected, before that counts as a jump.
const Slack = time.Minute

// LongestTimer is how long to wait for a time of day before looking at the wall clock again.
const LongestTimer = 5 * time.Minute

// TimerFor is how long to wait for t before looking again. It is never zero, which to a reconciler means never.
func TimerFor(t time.Time) time.Duration {
	return min(max(time.Until(t), time.Millisecond), LongestTimer)
}

// IsAhead reports whether a stored time that should have come has not, so that the clock was set back since.
func IsAhead(t time.Time) bool { return time.Until(t) > Slack }

// IsOver reports whether something that was given a lifetime, up to end, has had it.
// More than all of it is left only if the clock was set back, which must not prolong it.
func IsOver(end time.Time, lifetime time.Duration) bool {
	return !time.Now().Before(end) || IsAhead(end.Add(-lifetime))
}

// A Mark is one moment, as timers count it and as the wall clock does.
type Mark struct{ Timer, Wall time.Time }

// Now marks this moment.
func Now() Mark {
	now := time.Now()
	return Mark{now, now.Round(0)}
}

// JumpSince is how much more time the wall clock has counted since an earlier mark than timers have.
func (m Mark) JumpSince(earlier Mark) time.Duration {
	return m.Wall.Sub(earlier.Wall) - m.Timer.Sub(earlier.Timer)
}

// KeepPruning calls prune now and every hour, until ctx ends. A clock that leaps ahead
// makes everything look old, so pruning then rests for a day, in which it can be put right.
func KeepPruning(ctx context.Context, prune func()) { keepPruning(ctx, Now, prune) }

func keepPruning(ctx context.Context, mark func() Mark, prune func()) {
	const leap, rest = 24 * time.Hour, 24 * time.Hour
	last := mark()
	for resume, more := last.Timer, true; more; more = sleep.For(ctx, time.Hour) {
		now := mark()
		if now.JumpSince(last) > leap {
			resume = now.Timer.Add(rest)
		}
		if last = now; !now.Timer.Before(resume) {
			prune()
		}
	}
}
