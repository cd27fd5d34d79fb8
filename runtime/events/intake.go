package events

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

// The audit log's events.
const (
	auditCreated       = "mcp_event_subscription_created"
	AuditRotated       = "mcp_event_subscription_rotated"
	auditRevoked       = "mcp_event_subscription_revoked"
	auditRefreshFailed = "mcp_event_subscription_refresh_failed"
	auditDelivered     = "mcp_event_delivered"
	auditRejected      = "mcp_event_delivery_rejected"
	auditControl       = "mcp_event_control"
)

const commitTimeout = 10 * time.Second

// An intake is the one way in for events. What arrives during a commit shares the next.
type intake struct {
	store      *store.Store
	trigger    store.EventTrigger
	redactor   func(ctx context.Context, agent string) (*redact.Redactor, error)
	auditor    home.Auditor
	log        *slog.Logger
	rejections *rate.Limiter // anyone can cause one, and must not fill the log

	mu         sync.Mutex
	waiting    []*submission
	committing bool
}

type submission struct {
	store.Arrival
	done chan error
}

func newIntake(m *Manager) *intake {
	const perSecond, burst = 1, 100
	return &intake{
		store: m.Store, trigger: m.Trigger, redactor: m.redactor,
		auditor: m.Audit, log: m.Log, rejections: rate.NewLimiter(perSecond, burst),
	}
}

// take returns once the events and the cursor, if that is not nil, are durable.
// If the subscription is gone, the error is store.ErrNotFound.
func (in *intake) take(ctx context.Context, sub *store.Subscription, events []store.Event, cursor []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	events, err := in.concealAll(ctx, sub.Agent, events)
	if err != nil {
		return fmt.Errorf("events wait, as they cannot be redacted: %w", err)
	}
	s := &submission{store.Arrival{SubscriptionID: sub.ID, Events: events, Cursor: cursor}, make(chan error, 1)}
	in.mu.Lock()
	in.waiting = append(in.waiting, s)
	if !in.committing {
		in.committing = true
		go in.commitAll()
	}
	in.mu.Unlock()

	if err := <-s.done; err != nil {
		return err
	} else if s.Unknown {
		return store.ErrNotFound
	}
	if s.Stored > 0 {
		in.audit(sub, home.AuditRecord{Event: auditDelivered, Count: s.Stored})
	}
	return nil
}

func (in *intake) concealAll(ctx context.Context, agent string, events []store.Event) ([]store.Event, error) {
	if len(events) == 0 {
		return nil, nil
	}
	redactor, err := in.redactor(ctx, agent)
	concealed := make([]store.Event, len(events))
	for i := 0; i < len(events) && err == nil; i++ {
		concealed[i], err = conceal(events[i], redactor)
	}
	return concealed, err
}

func (in *intake) commitAll() {
	for {
		in.mu.Lock()
		batch := in.waiting
		in.waiting, in.committing = nil, len(batch) > 0
		in.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		in.commit(batch)
	}
}

func (in *intake) commit(batch []*submission) {
	arrivals := make([]*store.Arrival, len(batch))
	for i, s := range batch {
		arrivals[i] = &s.Arrival
	}
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	err := in.store.StoreArrivals(ctx, arrivals, in.trigger)
	for i, s := range batch {
		if err != nil && len(batch) > 1 && ctx.Err() == nil && !errors.Is(err, store.ErrUnavailable) {
			in.commit(batch[i : i+1]) // one that cannot be stored must not take others with it
		} else {
			s.done <- err
		}
	}
}

func (in *intake) reject(sub *store.Subscription, reason error) {
	if in.rejections.Allow() {
		in.audit(sub, home.AuditRecord{Event: auditRejected, Reason: reason.Error()})
	}
}

func (in *intake) audit(sub *store.Subscription, record home.AuditRecord) {
	if err := in.auditor.Record(About(sub, record)); err != nil {
		in.log.Error("cannot write the audit log", "error", err)
	}
}

// About fills in which subscription an audit record concerns.
func About(sub *store.Subscription, record home.AuditRecord) home.AuditRecord {
	record.ID, record.Agent, record.Server, record.Tool, record.Lane = sub.ID, sub.Agent, sub.Server, sub.Event, string(sub.Lane)
	return record
}
