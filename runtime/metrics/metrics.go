// Package metrics tells Prometheus and load balancers how a host is doing.
//
// It writes the text format itself: every client start spawns this binary,
// and would pay for the client library's start-up and pages.
package metrics

import (
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"time"

	"golang.org/x/sync/singleflight"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// storePatience is how long a probe or a scrape waits for the store.
const storePatience = 2 * time.Second

// Metrics is the handler of /metrics.
type Metrics struct {
	store           *store.Store
	calls, eventLag *histogram
	pings           singleflight.Group

	counters counters
}

// New returns metrics that count from now. Call Follow before they are served.
func New(h *home.Home, st *store.Store) (*Metrics, error) {
	position, err := h.AuditEnd()
	return &Metrics{
		store: st, counters: counters{home: h, position: position, calls: map[labels]int64{}, events: map[labels]int64{}},
		calls:    newHistogram(.001, .005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300),
		eventLag: newHistogram(.1, .5, 1, 5, 15, 60, 300, 1800, 3600, 86400),
	}, err
}

// Follow puts a config in force. It does not block.
func (m *Metrics) Follow(config *schema.Config) { m.counters.config.Store(config) }

// CallFinished is for bridge.Opener.Finished.
func (m *Metrics) CallFinished(server string, took time.Duration) { m.calls.observe(server, took) }

// Timing returns a trigger that runs next, which may be nil, and notes how late each event is.
func (m *Metrics) Timing(next store.EventTrigger) store.EventTrigger {
	return func(ctx context.Context, tx *store.Tx, event store.Event) error {
		if next != nil {
			if err := next(ctx, tx, event); err != nil {
				return err
			}
		}
		if !event.OccurredAt.IsZero() {
			m.eventLag.observe(event.Server, max(0, time.Since(event.OccurredAt)))
		}
		return nil
	}
}

// ServeReady is the handler of /readyz. It needs no key, so it gives no reason, and probes share a ping.
func (m *Metrics) ServeReady(w http.ResponseWriter, _ *http.Request) {
	_, err, _ := m.pings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), storePatience)
		defer cancel()
		return nil, m.store.Ping(ctx)
	})
	w.Header().Set("Content-Type", "application/json")
	answer := `{"status":"ok"}`
	if err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		answer = `{"status":"the store is unavailable"}`
	}
	_, _ = io.WriteString(w, answer) // the prober may have gone
}

func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var p page
	p.family("duduclaw_build_info", "gauge", "The version that runs.", map[labels]int64{label("version", schema.Version()): 1})
	if err := m.counters.write(r.Context(), &p); err != nil {
		http.Error(w, "cannot read the audit log: "+err.Error(), http.StatusInternalServerError)
		return
	}
	p.histogram("duduclaw_call_duration_seconds", "Time that servers took over the gateway's tool calls.", m.calls)
	p.histogram("duduclaw_event_lag_seconds", "Time from an event's own timestamp until it was stored.", m.eventLag)
	p.family("go_goroutines", "gauge", "Goroutines that exist.", map[labels]int64{"": int64(runtime.NumGoroutine())})
	up := map[labels]int64{"": 0}
	if m.writeGauges(r.Context(), &p) == nil {
		up[""] = 1
	}
	p.family("duduclaw_store_up", "gauge", "Whether the store answers. While it does not, its gauges are left out.", up)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = p.WriteTo(w) // the scraper may have gone
}

func (m *Metrics) writeGauges(ctx context.Context, p *page) error {
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	conditions, errConditions := m.store.Conditions(ctx, "")
	queued, errQueued := m.store.CountWork(ctx, store.WorkQueued, "")
	pending, errPending := m.store.CountPendingApprovals(ctx)
	if err := errors.Join(errConditions, errQueued, errPending); err != nil {
		return err
	}
	states := map[labels]int64{}
	for _, c := range conditions {
		states[label("kind", c.Kind, "state", string(c.State))]++
	}
	p.family("duduclaw_conditions", "gauge", "Live resources in each state, across all replicas.", states)
	p.family("duduclaw_queue_depth", "gauge", "Work that waits to run, across all replicas.", map[labels]int64{"": int64(queued)})
	p.family("duduclaw_approvals_pending", "gauge", "Approvals that wait for a person, across all replicas.", map[labels]int64{"": pending})
	return nil
}
