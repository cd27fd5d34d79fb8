package store

import (
	"context"
	"errors"
	"time"
)

// WaitingSources lists the sources that have work queued or awaiting approval.
// It hops from source to source, so a long queue costs no more than a short one.
func (s *Store) WaitingSources(ctx context.Context) ([]string, error) {
	return queryAll(ctx, s, column[string], `
		WITH RECURSIVE hops (source) AS (
			SELECT MIN(source) FROM work WHERE status = 'queued'
			UNION ALL SELECT (SELECT MIN(source) FROM work WHERE status = 'queued' AND source > hops.source) FROM hops WHERE source IS NOT NULL)
		SELECT source FROM hops WHERE source IS NOT NULL UNION SELECT source FROM work WHERE status = 'awaiting_approval'`)
}

// FirstWork is the id of a source's oldest work with a status, or 0.
func (s *Store) FirstWork(ctx context.Context, source string, status WorkStatus) (int64, error) {
	return queryOne(ctx, s, column[int64], `SELECT COALESCE(MIN(id), 0) FROM work WHERE status = $1 AND source = $2`, string(status), source)
}

// NextAnswer finds, of a source's work that awaits approval, one that has its
// answer, else the one that expires first. Due is when to look at it. With none, id is 0.
func (s *Store) NextAnswer(ctx context.Context, source string) (id int64, due time.Time, err error) {
	_, err = queryOne(ctx, s, func(*struct{}) []any { return []any{&id, (*micros)(&due)} }, `
		SELECT work.id, CASE WHEN approvals.status = 'pending' THEN approvals.expires_at ELSE 0 END AS due
		FROM work LEFT JOIN approvals ON approvals.id = work.approval
		WHERE work.status = 'awaiting_approval' AND work.source = $1 ORDER BY due, work.id LIMIT 1`, source)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return id, due, err
}

// Firings lists when a source's work last left the queue, newest first.
func (s *Store) Firings(ctx context.Context, source string, limit int) ([]time.Time, error) {
	return queryAll(ctx, s, func(t *time.Time) []any { return []any{(*micros)(t)} },
		`SELECT fired_at FROM work WHERE source = $1 AND fired_at > 0 ORDER BY fired_at DESC LIMIT $2`, source, limit)
}

// RetireSource drops all that waits from a source, withdraws its approvals and forgets its standing.
func (s *Store) RetireSource(ctx context.Context, source, reason string) (dropped int, err error) {
	var approvals []string
	err = s.Transact(ctx, func(tx *Tx) (err error) {
		if approvals, err = queryAll(ctx, tx, column[string], `UPDATE work SET status = 'dropped', reason = $2, finished_at = $3
			WHERE status IN ('queued', 'awaiting_approval') AND source = $1 RETURNING approval`, source, reason, micros(time.Now())); err != nil {
			return err
		} else if len(approvals) > 0 {
			tx.Notify(TopicWork)
		}
		_, err = tx.exec(ctx, `DELETE FROM responsibilities WHERE source = $1`, source)
		return err
	})
	for _, id := range approvals {
		if id != "" && err == nil {
			_, err = s.EndApproval(ctx, id, ApprovalCancelled, "")
		}
	}
	return len(approvals), err
}

// A Standing is what a responsibility remembers between runs.
type Standing struct {
	WokenAt  time.Time // by its schedule, or when it was first seen
	Failures int       // in a row
}

// Standing returns that of a responsibility, which starts now if it has none.
func (s *Store) Standing(ctx context.Context, source string) (Standing, error) {
	fields := func(r *Standing) []any { return []any{(*micros)(&r.WokenAt), &r.Failures} }
	standing, err := queryOne(ctx, s, fields, `SELECT woken_at, failures FROM responsibilities WHERE source = $1`, source)
	if !errors.Is(err, ErrNotFound) {
		return standing, err
	}
	if _, err := s.exec(ctx, `INSERT INTO responsibilities (source, woken_at) VALUES ($1, $2) ON CONFLICT DO NOTHING`, source, micros(time.Now())); err != nil {
		return standing, err
	}
	return s.Standing(ctx, source)
}

// RewindFirings is for a clock that was set back. It moves a source's firings that are yet to come,
// the newest of which was seen at latest, to end now, unless another replica has. They keep their distances.
func (s *Store) RewindFirings(ctx context.Context, source string, latest time.Time) error {
	return s.Transact(ctx, func(tx *Tx) error {
		if err := tx.Serialize(ctx, "firings/"+source); err != nil {
			return err
		}
		now := time.Now()
		_, err := tx.exec(ctx, `UPDATE work SET fired_at = fired_at - $1 WHERE source = $2 AND fired_at > $3
			AND EXISTS (SELECT 1 FROM work WHERE source = $2 AND fired_at = $4)`, latest.Sub(now).Microseconds(), source, micros(now), micros(latest))
		return err
	})
}

// RestartSchedule has a responsibility's schedule go on from now, unless another replica has moved it on since last.
func (s *Store) RestartSchedule(ctx context.Context, source string, last time.Time) error {
	_, err := s.exec(ctx, moveSchedule, micros(time.Now()), source, micros(last))
	return err
}

const moveSchedule = `UPDATE responsibilities SET woken_at = $1 WHERE source = $2 AND woken_at = $3`

// WakeOnSchedule queues a wake, unless another replica has done so since last.
func (s *Store) WakeOnSchedule(ctx context.Context, wake Work, last time.Time) error {
	return s.Transact(ctx, func(tx *Tx) error {
		ours, err := tx.exec(ctx, moveSchedule, micros(time.Now()), wake.Source, micros(last))
		if ours == 1 {
			_, err = tx.AddWork(ctx, wake)
		}
		return err
	})
}

// countFailures follows a responsibility's work. A success or a retry starts the count again.
func (tx *Tx) countFailures(ctx context.Context, before, after Work) (err error) {
	switch {
	case after.Action != ActionWake || after.Status == before.Status:
	case after.Status == WorkFailed:
		_, err = tx.exec(ctx, `UPDATE responsibilities SET failures = failures + 1 WHERE source = $1`, after.Source)
	case after.Status == WorkSucceeded || after.Attempt > before.Attempt:
		_, err = tx.exec(ctx, `UPDATE responsibilities SET failures = 0 WHERE source = $1`, after.Source)
	}
	return err
}
