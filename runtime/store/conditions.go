package store

import (
	"context"

	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/schema/text"
)

// TopicConditions changes with any resource's condition.
const TopicConditions Topic = "conditions"

// Conditions implements reconcile.Ledger.
func (s *Store) Conditions(ctx context.Context, kind string) ([]reconcile.Condition, error) {
	fields := func(c *reconcile.Condition) []any {
		return []any{&c.Kind, &c.Key, &c.State, &c.Reason, &c.Fix, &c.Revision, (*micros)(&c.Since)}
	}
	return queryAll(ctx, s, fields, `SELECT kind, name, state, reason, fix, revision, since FROM conditions WHERE $1 IN (kind, '') ORDER BY kind, name`, kind)
}

// SaveConditions implements reconcile.Ledger. A state that was recorded already keeps its time.
func (s *Store) SaveConditions(ctx context.Context, conditions []reconcile.Condition) error {
	return s.Transact(ctx, func(tx *Tx) error {
		tx.Notify(TopicConditions)
		if err := tx.Serialize(ctx, "conditions"); err != nil {
			return err
		}
		for _, c := range conditions {
			if err := tx.saveCondition(ctx, c); err != nil {
				return err
			}
		}
		return nil
	})
}

func (tx *Tx) saveCondition(ctx context.Context, c reconcile.Condition) error {
	if c.State == "" {
		_, err := tx.execOften(ctx, `DELETE FROM conditions WHERE kind = $1 AND name = $2`, c.Kind, c.Key)
		return err
	}
	// A reason may quote a server, and PostgreSQL takes neither a NUL nor broken UTF-8.
	_, err := tx.execOften(ctx, `
		INSERT INTO conditions VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (kind, name) DO UPDATE SET
			since = CASE WHEN conditions.state = excluded.state THEN conditions.since ELSE excluded.since END,
			state = excluded.state, reason = excluded.reason, fix = excluded.fix, revision = excluded.revision`,
		c.Kind, c.Key, c.State, text.Line(c.Reason), text.Line(c.Fix), c.Revision, micros(c.Since))
	return err
}
