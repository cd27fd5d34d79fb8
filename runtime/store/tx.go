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
	prepared map[string]*sql.Stmt // the database's, bound to this transaction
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
	tx := &Tx{db: db, prepared: map[string]*sql.Stmt{}}
	if tx.Tx, err = db.BeginTx(ctx, nil); err != nil {
		return explain(err)
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit, and otherwise there is an earlier error
	if err := work(tx); err != nil {
		return err
	}
	for _, topic := range tx.topics {
		if err := db.notify(ctx, tx, topic); err != nil {
			return err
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
	return rowsChanged(tx.ExecContext(ctx, statement, args...))
}

// execOften is exec for one of the few statements that run again and again, and so are kept prepared.
func (tx *Tx) execOften(ctx context.Context, statement string, args ...any) (changed int64, err error) {
	if tx.db.postgres { // whose driver does that for all
		return tx.exec(ctx, statement, args...)
	}
	ctx = context.WithoutCancel(ctx) // nothing here can hang, and watching a context costs two goroutines a statement
	if tx.prepared[statement] == nil {
		shared, err := tx.db.statement(ctx, statement)
		if err != nil {
			return 0, explain(err)
		}
		tx.prepared[statement] = tx.StmtContext(ctx, shared)
	}
	return rowsChanged(tx.prepared[statement].ExecContext(ctx, args...))
}

// statement prepares a statement once. Only the transaction whose turn it is may call it.
func (db *database) statement(ctx context.Context, text string) (_ *sql.Stmt, err error) {
	if db.prepared[text] == nil {
		db.prepared[text], err = db.PrepareContext(ctx, text)
	}
	return db.prepared[text], err
}

func rowsChanged(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, explain(err)
	}
	return result.RowsAffected()
}

// insertRows inserts values, which hold one row after another.
func (tx *Tx) insertRows(ctx context.Context, table string, columns []string, values []any) error {
	rowsAtOnce := 1 // SQLite has no round trips to save, and binds long lists slowly
	if tx.db.postgres {
		rowsAtOnce = 128
	}
	for batch := range slices.Chunk(values, rowsAtOnce*len(columns)) {
		var rows []string
		for first := 1; first <= len(batch); first += len(columns) {
			rows = append(rows, placeholders(first, len(columns)))
		}
		statement := fmt.Sprintf(`INSERT INTO %s ("%s") VALUES (%s)`, table, strings.Join(columns, `", "`), strings.Join(rows, "), ("))
		if _, err := tx.execOften(ctx, statement, batch...); err != nil {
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
