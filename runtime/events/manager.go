package events

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/runtime/clock"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// Kind is that of a subscription's condition, whose key is AGENT/NAME.
const Kind = "subscription"

// Key names a subscription among conditions.
func Key(agent, name string) string { return agent + "/" + name }

// Options are what a Manager works with.
type Options struct {
	Replica string // names this serve among those that share the store, also after a restart
	Store   *store.Store
	Opener  *bridge.Opener
	Audit   home.Auditor
	Log     *slog.Logger
	Trigger store.EventTrigger // may be nil
	// Claims, if set, names a config's other live resources, which each beat declares too.
	Claims func(*schema.Config) []string
}

// A Manager makes the live subscriptions match the declared ones. As an
// http.Handler it takes the deliveries to WebhookPattern.
type Manager struct {
	Options
	receiver *receiver
	intake   *intake
	links    *links
	loop     *reconcile.Loop

	applied atomic.Pointer[home.Applied]
	wake    chan struct{}
	chores  sync.WaitGroup
	signIns sync.Map // by account, the last that was concealed

	mu      sync.Mutex
	wanted  map[string]*wanted     // by key
	leases  map[string]store.Lease // by digest; nil while the store has not answered
	live    map[string]bool        // the keys of the leases
	drivers map[string]*driver     // by key
}

// New returns a Manager, which needs a call of Follow before it is run.
func New(options Options) *Manager {
	m := &Manager{Options: options, wake: make(chan struct{}, 1), drivers: map[string]*driver{}}
	m.intake = newIntake(m)
	m.receiver = newReceiver(m.intake)
	m.links = &links{opener: options.Opener, changed: m.restartUsers, byRoute: map[route]*link{}, slots: map[string]*semaphore.Weighted{}}
	m.loop = reconcile.New(reconcile.Options{Kind: Kind, Reconcile: m.reconcile, Ledger: options.Store, Log: options.Log, MaxBackoff: maxBackoff})
	return m
}

// Follow puts a config in force. It does not block.
func (m *Manager) Follow(applied *home.Applied) {
	m.applied.Store(applied)
	m.receiver.config.Store(&applied.Config)
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// ServeHTTP takes a delivery.
func (m *Manager) ServeHTTP(w http.ResponseWriter, r *http.Request) { m.receiver.ServeHTTP(w, r) }

// Run works until ctx ends. The subscriptions then stay, for the next run or another replica.
func (m *Manager) Run(ctx context.Context) error {
	m.chores.Go(func() { m.attend(ctx) })
	m.chores.Go(func() { clock.KeepPruning(ctx, func() { m.prune(ctx) }) })
	err := m.loop.Run(ctx)
	m.chores.Wait()
	for _, d := range m.drivers {
		m.chores.Go(func() { m.links.release(d.link) })
	}
	m.chores.Wait()
	return err
}

func (m *Manager) prune(ctx context.Context) {
	if err := m.Store.PruneEvents(ctx, time.Now().Add(-schema.EventRetention)); err != nil && ctx.Err() == nil {
		m.Log.Warn("cannot delete old events", "error", err)
	}
}

func (m *Manager) restartUsers(l *link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, d := range m.drivers {
		if d.link == l {
			m.loop.Restart(key)
		}
	}
}

// reconcile is one pass over a key. It drives the subscription if that is ours to drive.
func (m *Manager) reconcile(ctx context.Context, key string) (reconcile.Result, error) {
	m.mu.Lock()
	w, leases, live, d := m.wanted[key], m.leases, m.live[key], m.drivers[key]
	m.mu.Unlock()
	var lease store.Lease
	if w != nil {
		lease = leases[w.digest]
	}
	ours := lease.Driver == m.Replica
	if d != nil && (!ours || d.wanted != w || d.id != lease.ID) {
		m.setDriver(key, nil)
		m.links.release(d.link)
		d = nil
	}
	switch {
	case w == nil && leases != nil:
		return reconcile.Result{Gone: !live}, nil // another replica may still declare it
	case !ours:
		return reconcile.Result{}, nil
	case w.server == nil:
		return reconcile.Result{State: reconcile.Stalled, Reason: w.undefined, Fix: "duduclaw apply"}, nil
	case d == nil:
		d = &driver{manager: m, wanted: w, id: lease.ID, link: m.links.acquire(w.server), mayResubscribe: true}
		m.setDriver(key, d)
		m.loop.Report(key, reconcile.Result{State: reconcile.Reconciling, Reason: "subscribing"})
	}
	return d.pass(ctx)
}

func (m *Manager) setDriver(key string, d *driver) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.drivers[key] = d; d == nil {
		delete(m.drivers, key)
	}
}
