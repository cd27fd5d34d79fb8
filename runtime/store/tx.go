package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// A Tx is a transaction that may write. On SQLite it runs alone. On PostgreSQL
// it is READ COMMITTED: put the condition in the UPDATE, or call Serialize.
type Tx struct {
	*sql.Tx
	db       *database
	topics   []Topic
	prepared map[string]*sql.Stmt // by execOften
}

// Transact commits what work does, durably, unless it returns an error. Work
// must write through tx and not through the Store, which would wait for it.
func (s *Store) Transact(ctx context.Context, work func(tx *Tx) error) error {
	db, err := s.database(ctx)
	if err != nil {
		return err
	}
	done, err := db.awaitTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	tx := &Tx{db: db}
	if tx.Tx, err = db.BeginTx(ctx, nil); err != nil {
		return explain(err)
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit, and otherwise there is an earlier error
	if err := work(tx); err != nil {
		return err
	}
	for _, topic := range tx.topics {
		if err := db.notify(ctx, tx.Tx, topic); err != nil {
			return explain(err)
		}
	}
	if err := tx.Commit(); err != nil {
		return explain(err)
	}
	for _, topic := range tx.topics {
		s.watchers.wake(topic)
	}
	return nil
}

// Serialize waits until no other transaction that called it with name is running.
func (tx *Tx) Serialize(ctx context.Context, name string) error {
	if !tx.db.postgres {
		return nil
	}
	_, err := tx.exec(ctx, `SELECT pg_advisory_xact_lock($1)`, lockKey("transaction/"+name))
	return err
}

// exec runs a statement and returns the number of rows that it changed.
func (tx *Tx) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, explain(err)
	}
	return result.RowsAffected()
}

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
	if !tx.db.postgres {
		ctx = context.WithoutCancel(ctx) // nothing here can hang, and watching a context costs two goroutines a statement
	}
	result, err := prepared.ExecContext(ctx, args...)
	if err != nil {
		return 0, explain(err)
	}
	return result.RowsAffected()
}

// insertRows inserts values, which hold one row after another.
func (tx *Tx) insertRows(ctx context.Context, table string, columns []string, values []any) error {
	rowsAtOnce, exec := 1, tx.execOften // SQLite has no round trips to save, and binds long lists slowly
	if tx.db.postgres {
		rowsAtOnce, exec = 128, tx.exec
	}
	for batch := range slices.Chunk(values, rowsAtOnce*len(columns)) {
		var rows []string
		for first := 1; first <= len(batch); first += len(columns) {
			rows = append(rows, placeholders(first, len(columns)))
		}
		statement := fmt.Sprintf(`INSERT INTO %s ("%s") VALUES (%s)`, table, strings.Join(columns, `", "`), strings.Join(rows, "), ("))
		if _, err := exec(ctx, statement, batch...); err != nil {
			return err
		}
	}
	return nil
}

// exec is a transaction of one statement.
func (s *Store) exec(ctx context.Context, statement string, args ...any) (changed int64, err error) {
	err = s.Transact(ctx, func(tx *Tx) (err error) {
		changed, err = tx.exec(ctx, statement, args...)
		return err
	})
	return changed, err
}
