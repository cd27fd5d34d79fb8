package watch

import (
	"context"
	"hash/maphash"
	"log/slog"
	"maps"
	"slices"
	"time"

	"duduclaw.dev/duduclaw/schema/sleep"
)

const (
	// QuietPeriod is how long a config must stay the same before it takes effect.
	QuietPeriod = 100 * time.Millisecond
	// A file that is absent leaves a config that is valid and may be looser, so that waits longer.
	quietAfterRemoval = time.Second
	slowCommit        = time.Second
	// Looking takes at most this fraction of the time, however large the config or busy its directory.
	idleShare, busyShare = 1000, 10
	slowestPoll          = 15 * time.Second
)

// A Subject is what Config keeps in step with a directory.
type Subject interface {
	// Busy says why the files cannot be trusted just now, or is empty.
	Busy() string
	// Waiting is told why a change has not been read, once that has lasted a while.
	Waiting(reason string)
	// Read reads the config, and has no effect. If the files then prove to
	// have been at rest all along, commit is called. Should they change while
	// that takes its time, ctx ends, and they are read again.
	Read(ctx context.Context) (commit func() Outcome)
}

// An Outcome says what to look out for after a commit.
type Outcome struct {
	Inputs  []string      // files that the config depends on, beside the CUE below its directory
	Outputs []string      // files that would have drifted if they changed
	Retry   time.Duration // unless zero, commit again after this long
}

// A Config watches the config in a directory.
type Config struct {
	dir     string
	subject Subject
	hints   *hints
	seed    maphash.Seed

	outcome   Outcome
	committed snapshot
	outputs   []stamp
	retryAt   time.Time
	waiting   bool
	cost      time.Duration // of the last look
}

// NewConfig returns a watcher of dir, which must be absolute. Close it after use.
func NewConfig(dir string, subject Subject, log *slog.Logger) *Config {
	return &Config{dir: dir, subject: subject, hints: newHints(log), seed: maphash.MakeSeed()}
}

// Close releases the watches.
func (w *Config) Close() { w.hints.close() }

// Run commits each change, and repairs drift, until ctx ends.
func (w *Config) Run(ctx context.Context) error {
	for nextPoll := time.Now().Add(pollEvery); ctx.Err() == nil; {
		w.hints.wait(ctx, time.Until(nextPoll))
		due := !maps.Equal(w.look(), w.committed) || w.waiting
		if now := time.Now(); now.After(nextPoll) {
			due = due || !w.retryAt.IsZero() && now.After(w.retryAt) || !sameStamps(stampFiles(w.outcome.Outputs), w.outputs)
			nextPoll = now.Add(min(max(pollEvery, idleShare*(w.cost+time.Since(now))), slowestPoll))
		}
		if due {
			w.Sync(ctx)
		} else {
			sleep.For(ctx, min(busyShare*w.cost, pollEvery))
		}
	}
	return nil
}

// Sync commits the config once it is at rest. It gives up, and tells the
// subject why, if that takes more than a moment; Run then tries again.
func (w *Config) Sync(ctx context.Context) {
	const patience = 2 * quietAfterRemoval
	for began := time.Now(); ctx.Err() == nil; {
		before := w.look()
		quietUntil := time.Now().Add(QuietPeriod)
		if before.lacksSome(w.committed) {
			quietUntil = time.Now().Add(quietAfterRemoval)
		}
		reason := w.busy(before)
		if reason == "" {
			if w.commitIfAtRest(ctx, before, quietUntil) {
				return
			}
			reason = "the config keeps changing"
		} else {
			w.hints.wait(ctx, QuietPeriod)
		}
		if w.waiting || time.Since(began) > patience {
			w.waiting = true
			w.subject.Waiting(reason)
			return
		}
	}
}

func (w *Config) commitIfAtRest(ctx context.Context, files snapshot, until time.Time) bool {
	attempt, overtake := context.WithCancel(ctx)
	defer overtake()
	commit := w.subject.Read(attempt) // during the quiet period, so that it costs no time
	if !w.staysAtRest(ctx, files, until) {
		return false
	}
	// Stamped first, so that no drift hides behind our own writes; those cost one more pass.
	w.outputs = stampFiles(w.outcome.Outputs)
	outcome := w.await(commit, files, overtake)
	w.outcome, w.committed, w.waiting, w.retryAt = outcome, files, false, time.Time{}
	if outcome.Retry > 0 {
		w.retryAt = time.Now().Add(outcome.Retry)
	}
	if attempt.Err() != nil {
		w.Sync(ctx)
	}
	return true
}

// await runs a commit. A slow one, as with a secret's command that hangs, gives way to a newer edit.
func (w *Config) await(commit func() Outcome, files snapshot, overtake func()) Outcome {
	done := make(chan Outcome)
	go func() { done <- commit() }()
	for {
		select {
		case outcome := <-done:
			return outcome
		case <-time.After(max(slowCommit, busyShare*w.cost)):
			if !maps.Equal(w.look(), files) {
				overtake()
			}
		}
	}
}

func (w *Config) staysAtRest(ctx context.Context, before snapshot, until time.Time) bool {
	for {
		w.hints.wait(ctx, time.Until(until))
		over := !time.Now().Before(until)
		if now := w.look(); ctx.Err() != nil || !maps.Equal(now, before) || w.busy(now) != "" {
			return false
		} else if over {
			return true
		}
	}
}

func (w *Config) busy(files snapshot) string {
	if path := files.openForWriting(); path != "" {
		return path + " is still open for writing"
	}
	return w.subject.Busy()
}

func (w *Config) look() snapshot {
	began := time.Now()
	w.hints.watch(slices.Concat([]string{w.dir}, w.committed.directories())...)
	files := takeSnapshot(w.seed, w.dir, w.outcome.Inputs)
	w.cost = time.Since(began)
	return files
}
