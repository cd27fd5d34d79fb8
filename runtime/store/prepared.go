package store

import (
	"context"
	"database/sql"
)

// execOften is exec for a statement that one transaction runs many times, and so prepares once.
func (tx *Tx) execOften(ctx context.Context, statement string, args ...any) (changed int64, err error) {
	prepared := tx.prepared[statement]
	if prepared == nil {
		// The transaction closes it.
		if prepared, err = tx.PrepareContext(ctx, statement); err != nil {
			return 0, explain(err)
		} else if tx.prepared == nil {
			tx.prepared = map[string]*sql.Stmt{}
		}
		tx.prepared[statement] = prepared
	}
	result, err := prepared.ExecContext(ctx, args...)
	if err != nil {
		return 0, explain(err)
	}
	return result.RowsAffected()
}
