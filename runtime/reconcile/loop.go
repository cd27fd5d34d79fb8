// Package reconcile keeps resources as they are declared. A reconciler gets a
// key, not an event: it compares what is declared with what it observes, acts,
// and says how the resource is doing and when to look again.
//
// A key has a goroutine only while it is being reconciled and a timer only
// while it waits, so no resource delays another and idle ones cost nothing.
package reconcile

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"
)

// A Result is how one pass ended. The zero Result leaves the condition as it
// is, and the key alone until it is enqueued.
type Result struct {
	State       State
	Reason, Fix string        // shown to operators, so never a secret
	After       time.Duration // look again after this long
	Gone        bool          // the resource is neither declared nor live: forget it
}

// A Reconciler makes one pass over one key, and never two at once. It also
// gets the keys that are no longer declared, until it reports them Gone.
//
// An error means another pass after a back-off, or after Result.After if that
// is longer. The state is then Stalled and the reason the error's text, unless
// the Result says otherwise.
type Reconciler func(ctx context.Context, key string) (Result, error)

// Options configure a Loop.
type Options struct {
	Kind       string // what the keys name, such as "subscription"
	Reconcile  Reconciler
	Ledger     Ledger
	Log        *slog.Logger
	MaxBackoff time.Duration // default 5 minutes
}

// A Loop reconciles the resources of one kind. Its methods never block, and may be called before Run.
type Loop struct {
	options Options
	scribe  *scribe
	passes  sync.WaitGroup

	mu        sync.Mutex
	ctx       context.Context // nil until Run
	revision  string
	resources map[string]*resource
}

type resource struct {
	due       bool               // it needs a pass that has not started yet
	interrupt context.CancelFunc // non-nil during a pass
	timer     *time.Timer
	failures  int
	condition Condition
}

// New returns a Loop that does nothing until it is run.
func New(options Options) *Loop {
	options.MaxBackoff = cmp.Or(options.MaxBackoff, 5*time.Minute)
	return &Loop{
		options:   options,
		scribe:    &scribe{ledger: options.Ledger, log: options.Log, wake: make(chan struct{}, 1), unsaved: map[string]Condition{}},
		resources: map[string]*resource{},
	}
}

// Run reconciles until ctx ends, and returns once every pass has.
func (l *Loop) Run(ctx context.Context) error {
	l.mu.Lock()
	l.ctx = ctx
	for key, r := range l.resources {
		l.start(key, r)
	}
	l.mu.Unlock()

	persist(ctx, l.options.Log, "read conditions", l.adoptRecorded)
	l.scribe.run(ctx)

	l.mu.Lock()
	for _, r := range l.resources {
		r.stopTimer()
	}
	l.mu.Unlock()
	l.passes.Wait()
	return nil
}

// adoptRecorded finds the resources that were removed while no loop ran.
func (l *Loop) adoptRecorded(ctx context.Context) error {
	recorded, err := l.options.Ledger.Conditions(ctx, l.options.Kind)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, condition := range recorded {
		if l.resources[condition.Key] == nil {
			l.enqueue(condition.Key)
		}
	}
	return err
}

// Declare says that a new config is in force. It enqueues the keys which that
// declares, and every other key that the loop knows.
func (l *Loop) Declare(revision string, keys []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.revision = revision
	for _, key := range keys {
		if l.resources[key] == nil {
			l.resources[key] = &resource{}
		}
	}
	for key := range l.resources {
		l.enqueue(key)
	}
}

// Enqueue asks for a pass now, or after the one that is running. Requests merge.
func (l *Loop) Enqueue(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enqueue(key)
}

// Restart is Enqueue, but cancels a running pass and forgets past failures.
func (l *Loop) Restart(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.resources[key]; r != nil {
		if r.failures = 0; r.interrupt != nil {
			r.interrupt()
		}
	}
	l.enqueue(key)
}

// Report records a condition from within a long pass, such as an open stream.
func (l *Loop) Report(key string, result Result) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.resources[key]; r != nil {
		l.record(key, r, result, l.revision)
	}
}

// Recovered forgets past failures from within a long pass, so that the next back-off starts short.
func (l *Loop) Recovered(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.resources[key]; r != nil {
		r.failures = 0
	}
}

func (l *Loop) enqueue(key string) {
	r := l.resources[key]
	if r == nil {
		r = &resource{}
		l.resources[key] = r
	}
	r.due = true
	l.start(key, r)
}

func (l *Loop) start(key string, r *resource) {
	if l.ctx == nil || l.ctx.Err() != nil || r.interrupt != nil || !r.due {
		return
	}
	r.stopTimer()
	ctx, cancel := context.WithCancel(l.ctx)
	r.due, r.interrupt = false, cancel
	revision := l.revision
	l.passes.Go(func() {
		defer cancel()
		result, err := l.options.Reconcile(ctx, key)
		l.mu.Lock()
		defer l.mu.Unlock()
		r.interrupt = nil
		if ctx.Err() == nil { // an interrupted pass says nothing about its resource
			l.finish(key, r, result, err, revision)
		}
		l.start(key, r)
	})
}

func (l *Loop) finish(key string, r *resource, result Result, err error, revision string) {
	switch {
	case err != nil:
		r.failures++
		result.State, result.Reason = cmp.Or(result.State, Stalled), cmp.Or(result.Reason, err.Error())
		result.After = max(result.After, backoff(r.failures, l.options.MaxBackoff))
	case result.Gone:
		r.condition = Condition{}
		l.scribe.note(Condition{Kind: l.options.Kind, Key: key})
		if !r.due {
			delete(l.resources, key)
		}
		return
	default:
		r.failures = 0
	}
	l.record(key, r, result, revision)
	if result.After > 0 {
		r.timer = time.AfterFunc(result.After, func() { l.Enqueue(key) })
	}
}

func (l *Loop) record(key string, r *resource, result Result, revision string) {
	if result.State == "" {
		r.condition = Condition{} // another replica may write it meanwhile
		return
	}
	last := r.condition
	next := Condition{l.options.Kind, key, result.State, result.Reason, result.Fix, revision, last.Since}
	if next == last {
		return
	}
	if next.State != last.State {
		next.Since = time.Now().UTC()
		l.logTransition(last.State, next)
	}
	r.condition = next
	l.scribe.note(next)
}

func (l *Loop) logTransition(from State, to Condition) {
	switch {
	case to.State.IsStuck():
		l.options.Log.Warn(to.Kind+" is not ready", "name", to.Key, "state", to.State, "reason", to.Reason, "fix", to.Fix)
	case to.State == Ready && from.IsStuck():
		l.options.Log.Info(to.Kind+" is ready again", "name", to.Key)
	}
}

func (r *resource) stopTimer() {
	if r.timer != nil {
		r.timer.Stop()
	}
}

// backoff doubles from a second up to limit, less up to a fifth, so that
// resources which failed together do not come back together.
func backoff(failures int, limit time.Duration) time.Duration {
	const mostDoublings = 30
	wait := min(time.Second<<min(failures-1, mostDoublings), limit)
	return wait - rand.N(wait/5+1)
}
