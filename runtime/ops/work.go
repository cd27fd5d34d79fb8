package ops

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/work"
	"duduclaw.dev/duduclaw/schema/home"
)

// Work looks after the queue of work. It needs no running serve.
type Work struct {
	Store *store.Store
	Audit home.Auditor
}

// List returns work as it stands now, newest first, without inputs and transcripts.
func (o Work) List(ctx context.Context, filter store.WorkFilter) ([]store.Work, error) {
	statuses := []store.WorkStatus{store.WorkQueued, store.WorkAwaiting, store.WorkRunning,
		store.WorkSucceeded, store.WorkFailed, store.WorkInterrupted, store.WorkCancelled, store.WorkDropped}
	if filter.Status != "" && !slices.Contains(statuses, filter.Status) {
		return nil, fmt.Errorf("there is no status %q; use one of %q", filter.Status, statuses)
	}
	if _, err := work.Reap(ctx, o.Store, o.Audit); err != nil {
		return nil, err
	}
	return o.Store.ListWork(ctx, filter)
}

// Get returns one piece as it stands now, or store.ErrNotFound.
func (o Work) Get(ctx context.Context, id string) (store.Work, error) {
	if _, err := work.Reap(ctx, o.Store, o.Audit); err != nil {
		return store.Work{}, err
	}
	number, _ := strconv.ParseInt(id, 10, 64) // no work has the id 0
	w, err := o.Store.Work(ctx, number)
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf(`work %q was %w; "duduclaw work list" shows what there is`, id, err)
	}
	return w, err
}

// Retry queues work again that ended without success. It keeps its lane, and needs a new approval if it needed one.
func (o Work) Retry(ctx context.Context, id, by string) (store.Work, error) {
	return o.change(ctx, id, "work_retried", by, func(w *store.Work) error {
		if !w.Status.Ended() || w.Status == store.WorkSucceeded {
			return fmt.Errorf("work %s has the status %s; only what failed or was interrupted, cancelled or dropped can be retried", id, w.Status)
		}
		w.Status, w.Reason, w.Approval, w.Transcript = store.WorkQueued, "", "", store.Transcript{}
		w.Attempt++
		return nil
	})
}

// Cancel ends work that waits, or stops its run.
func (o Work) Cancel(ctx context.Context, id, by string) (store.Work, error) {
	w, err := o.change(ctx, id, "work_cancelled", by, func(w *store.Work) error {
		if w.Status.Ended() {
			return fmt.Errorf("work %s has ended already, with the status %s", id, w.Status)
		}
		w.Status, w.Reason = store.WorkCancelled, "by "+by
		return nil
	})
	if err == nil && w.Approval != "" {
		_, err = o.Store.EndApproval(ctx, w.Approval, store.ApprovalCancelled, by)
	}
	return w, err
}

func (o Work) change(ctx context.Context, id, event, by string, change func(*store.Work) error) (store.Work, error) {
	w, err := o.Get(ctx, id)
	if err != nil {
		return w, err
	}
	if w, err = o.Store.ChangeWork(ctx, w.ID, change); err != nil {
		return w, err
	}
	return w, o.Audit.Record(home.AuditRecord{Event: event, ID: id, Agent: w.Agent, Rule: w.Source, Actor: by})
}
