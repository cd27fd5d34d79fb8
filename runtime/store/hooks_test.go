package store

import (
	"context"
	"database/sql"
	"errors"
)

// RestoreToPostgres gives an empty database the schema of an earlier version, and the rows of a SQLite file of that version.
func RestoreToPostgres(ctx context.Context, url, path string, version int64) error {
	target, errTarget := sql.Open("pgx", url)
	source, errSource := sql.Open("sqlite", path)
	if err := errors.Join(errTarget, errSource); err != nil {
		return err
	}
	defer target.Close()
	defer source.Close()
	var to, from Store
	to.open.Store(&database{DB: target, engine: &postgresEngine{pool: target}, postgres: true})
	from.open.Store(&database{DB: source})
	if err := to.open.Load().migrate(ctx, version); err != nil {
		return err
	}
	_, err := to.fillFrom(ctx, &from)
	return err
}

// RowCounts counts the rows of each table that an export holds.
func (s *Store) RowCounts(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	return counts, s.Transact(ctx, func(tx *Tx) error {
		tables, err := tx.dataTables(ctx)
		for _, table := range tables {
			if counts[table], err = queryOne(ctx, tx, column[int], `SELECT count(*) FROM `+table); err != nil {
				break
			}
		}
		return err
	})
}

// FillFrom is the copying half of an export or an import.
func (s *Store) FillFrom(ctx context.Context, source *Store) (rows int, err error) {
	return s.fillFrom(ctx, source)
}
