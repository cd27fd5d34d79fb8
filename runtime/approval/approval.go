// Package approval puts questions to people and keeps their answers. It is the
// one place where the gate, the command line and the console meet over them.
package approval

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"duduclaw.dev/duduclaw/runtime/channel"
	"duduclaw.dev/duduclaw/runtime/clock"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

// ErrNotPending means that a request has ended already.
var ErrNotPending = errors.New("it can no longer be decided")

// A Broker is the approvals of one store. It is safe for concurrent use.
type Broker struct {
	Home  *home.Home
	Store *store.Store
	Audit home.Auditor
	Log   *slog.Logger
}

// Submit records and announces a request that outlives this process. The
// caller gives it an ID, Kind, Summary and ExpiresAt. An id that was submitted
// before changes nothing.
func (b *Broker) Submit(ctx context.Context, request store.Approval) error {
	added, err := b.add(ctx, request)
	if added {
		b.announce(ctx, request)
	}
	return err
}

func (b *Broker) add(ctx context.Context, request store.Approval) (bool, error) {
	request.Status, request.CreatedAt = store.ApprovalPending, time.Now()
	return b.Store.AddApproval(ctx, request)
}

// announce is a courtesy: a request stands even if nobody could be told.
func (b *Broker) announce(ctx context.Context, request store.Approval) {
	if err := b.tellChannel(ctx, request); err != nil && ctx.Err() == nil {
		b.Log.Warn("cannot announce an approval", "id", request.ID, "error", err)
	}
}

func (b *Broker) tellChannel(ctx context.Context, request store.Approval) error {
	applied, err := b.Home.ReadAppliedFor(request.Agent)
	if err != nil {
		return err
	}
	name := applied.Config.Agents[request.Agent].ApprovalChannel
	if name == "" {
		return nil
	}
	to, err := channel.Find(b.Home, &applied.Config, name)
	if err != nil {
		return err
	}
	return to.Send(ctx, request.Agent, fmt.Sprintf(`Approval %s is waiting until %s: %s. "duduclaw approvals list" shows it.`,
		request.ID, request.ExpiresAt.UTC().Format("2006-01-02 15:04 MST"), request.Summary))
}

// Get returns a request as it stands now, or store.ErrNotFound.
func (b *Broker) Get(ctx context.Context, id string) (store.Approval, error) {
	request, err := b.Store.Approval(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return request, fmt.Errorf(`approval %q was %w; "duduclaw approvals list" shows those that wait`, id, err)
	} else if err != nil {
		return request, err
	}
	if lapsed, err := b.endIfLapsed(ctx, request); !lapsed {
		return request, err
	}
	return b.Store.Approval(ctx, id)
}

// List returns requests as they stand now, newest first.
func (b *Broker) List(ctx context.Context, filter store.ApprovalFilter) ([]store.Approval, error) {
	pending, err := b.Store.Approvals(ctx, store.ApprovalFilter{Agent: filter.Agent, Status: store.ApprovalPending})
	if err != nil {
		return nil, err
	}
	for _, request := range pending {
		if _, err := b.endIfLapsed(ctx, request); err != nil {
			return nil, err
		}
	}
	return b.Store.Approvals(ctx, filter)
}

// endIfLapsed ends a pending request whose time is up or whose holder has died.
func (b *Broker) endIfLapsed(ctx context.Context, request store.Approval) (lapsed bool, err error) {
	if request.Status != store.ApprovalPending {
		return false, nil
	}
	status := store.ApprovalExpired
	if !clock.IsOver(request.ExpiresAt, request.ExpiresAt.Sub(request.CreatedAt)) {
		if !request.Held {
			return false, nil
		}
		if alive, err := b.Store.Held(ctx, holderLock(request.ID)); alive || err != nil {
			return false, err
		}
		status = store.ApprovalCancelled
	}
	_, err = b.Store.EndApproval(ctx, request.ID, status, "")
	return err == nil, err
}

// Decide approves or denies a pending request in a person's name, and audits that.
func (b *Broker) Decide(ctx context.Context, id string, approve bool, by string) (store.Approval, error) {
	if request, err := b.Get(ctx, id); err != nil {
		return request, err
	}
	status := store.ApprovalDenied
	if approve {
		status = store.ApprovalApproved
	}
	decided, err := b.Store.EndApproval(ctx, id, status, by)
	if err != nil {
		return store.Approval{}, err
	}
	request, err := b.Store.Approval(ctx, id)
	if err != nil {
		return request, err
	} else if !decided {
		return request, fmt.Errorf("approval %s is %s, so %w", id, request.Status, ErrNotPending)
	}
	return request, b.Audit.Record(home.AuditRecord{
		Event: "approval_decided", ID: id, Agent: request.Agent, Server: request.Server, Tool: request.Tool,
		Outcome: string(status), Actor: by,
	})
}

// Wait returns a request once it has ended. It fails if the store does.
func (b *Broker) Wait(ctx context.Context, id string) (store.Approval, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	changes := b.Store.Watch(ctx, store.TopicApprovals)
	for {
		request, err := b.Get(ctx, id)
		if err != nil || request.Status != store.ApprovalPending {
			return request, err
		}
		select {
		case <-changes:
		case <-time.After(min(time.Until(request.ExpiresAt), clock.Slack)):
		case <-ctx.Done():
			return request, context.Cause(ctx)
		}
	}
}
