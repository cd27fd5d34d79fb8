package store

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// TopicApprovals is notified when an approval is asked for or ends.
const TopicApprovals Topic = "approvals"

// An ApprovalStatus moves once, from ApprovalPending to another.
type ApprovalStatus string

// The statuses of an approval.
const (
	ApprovalPending   ApprovalStatus = "pending"
	ApprovalApproved  ApprovalStatus = "approved"
	ApprovalDenied    ApprovalStatus = "denied"
	ApprovalExpired   ApprovalStatus = "expired"
	ApprovalCancelled ApprovalStatus = "cancelled"
)

// An Approval is a question put to a person.
type Approval struct {
	ID      string `json:"id"`
	Kind    string `json:"kind"`
	Agent   string `json:"agent"`
	Server  string `json:"server,omitzero"`
	Tool    string `json:"tool,omitzero"`
	Effect  string `json:"effect,omitzero"`
	Rule    string `json:"rule,omitzero"`
	Lane    string `json:"lane,omitzero"`
	Summary string `json:"summary"` // names only, as it is announced
	// Arguments are sealed. Those of a held request are erased when it ends.
	Arguments jsontext.Value `json:"arguments,omitzero"`
	// Held means that a process is waiting, and the request ends with it.
	Held      bool           `json:"-"`
	Status    ApprovalStatus `json:"status"`
	CreatedAt time.Time      `json:"created_at"`
	ExpiresAt time.Time      `json:"expires_at"`
	DecidedAt time.Time      `json:"decided_at,omitzero"`
	DecidedBy string         `json:"decided_by,omitzero"`
}

const (
	approvalColumns = `id, kind, agent, server, tool, effect, rule, lane, summary, arguments, held,
		status, created_at, expires_at, decided_at, decided_by`
	approvalRetention = 30 * 24 * time.Hour
)

func (s *Store) approvalFields(a *Approval) []any {
	return []any{&a.ID, &a.Kind, &a.Agent, &a.Server, &a.Tool, &a.Effect, &a.Rule, &a.Lane, &a.Summary, s.sealed((*[]byte)(&a.Arguments)), &a.Held,
		&a.Status, (*micros)(&a.CreatedAt), (*micros)(&a.ExpiresAt), (*micros)(&a.DecidedAt), &a.DecidedBy}
}

// AddApproval records a request unless its id is taken, and forgets those that expired long ago.
func (s *Store) AddApproval(ctx context.Context, a Approval) (added bool, err error) {
	err = s.Transact(ctx, func(tx *Tx) error {
		tx.Notify(TopicApprovals)
		if _, err := tx.exec(ctx, `DELETE FROM approvals WHERE expires_at < $1`, micros(time.Now().Add(-approvalRetention))); err != nil {
			return err
		}
		fields := s.approvalFields(&a)
		rows, err := tx.exec(ctx, `INSERT INTO approvals (`+approvalColumns+`) VALUES (`+placeholders(1, len(fields))+`) ON CONFLICT DO NOTHING`, fields...)
		added = rows == 1
		return err
	})
	return added, err
}

// Approval returns one request, or ErrNotFound.
func (s *Store) Approval(ctx context.Context, id string) (Approval, error) {
	return queryOne(ctx, s, s.approvalFields, `SELECT `+approvalColumns+` FROM approvals WHERE id = $1`, id)
}

// An ApprovalFilter selects requests. Its zero fields select all.
type ApprovalFilter struct {
	Agent  string
	Status ApprovalStatus
	Limit  int
}

// Approvals lists requests, newest first.
func (s *Store) Approvals(ctx context.Context, filter ApprovalFilter) ([]Approval, error) {
	var picked criteria
	picked.equal("agent", filter.Agent)
	picked.equal("status", string(filter.Status))
	return queryAll(ctx, s, s.approvalFields, `SELECT `+approvalColumns+` FROM approvals`+picked.where()+` ORDER BY created_at DESC`+rowLimit(filter.Limit), picked.args...)
}

// EndApproval gives a pending request its final status, and reports whether it was pending.
func (s *Store) EndApproval(ctx context.Context, id string, status ApprovalStatus, by string) (ended bool, err error) {
	err = s.Transact(ctx, func(tx *Tx) error {
		tx.Notify(TopicApprovals)
		rows, err := tx.exec(ctx, `UPDATE approvals SET status = $2, decided_by = $3, decided_at = $4,
			arguments = CASE WHEN held THEN NULL ELSE arguments END WHERE id = $1 AND status = 'pending'`, id, status, by, micros(time.Now()))
		ended = rows == 1
		return err
	})
	return ended, err
}

// CountPendingApprovals counts the requests that can still be decided.
func (s *Store) CountPendingApprovals(ctx context.Context) (int64, error) {
	return queryOne(ctx, s, column[int64], `SELECT count(*) FROM approvals WHERE status = 'pending' AND expires_at > $1`, micros(time.Now()))
}
