package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema/home"
)

// fillFrom copies a snapshot of another store into this one, which must be empty.
func (s *Store) fillFrom(ctx context.Context, source *Store) (rows int, err error) {
	from, err := source.database(ctx)
	if err != nil {
		return 0, err
	} else if !from.postgres && !s.Shared() {
		return fillSQLite(ctx, s.home, source.home)
	}
	snapshot := &Tx{db: from}
	if snapshot.Tx, err = from.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}); err != nil {
		return 0, explain(err)
	}
	defer snapshot.Rollback() //nolint:errcheck // it wrote nothing
	if from.postgres {
		// To the server, the snapshot is idle while we write the rows that the network has buffered.
		if _, err := snapshot.exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = '15min'`); err != nil {
			return 0, err
		}
	}
	err = s.Transact(ctx, func(tx *Tx) (err error) {
		rows, err = tx.fillTables(ctx, func(table string) (int, error) { return tx.copyTable(ctx, snapshot, table) })
		return err
	})
	return rows, err
}

// fillSQLite leaves the copying to SQLite, which moves rows and indexes without decoding them.
func fillSQLite(ctx context.Context, to, from *home.Home) (rows int, err error) {
	target := At(to, "") // a pool of its own, as the attachment lasts as long as its connection
	defer target.Close()
	err = target.Transact(ctx, func(tx *Tx) error {
		// The first read starts the snapshot, and it ends with the transaction.
		if _, err := tx.exec(ctx, `ATTACH $1 AS source`, sqliteURL(from.StatePath(), "mode=ro")); err != nil {
			return err
		}
		rows, err = tx.fillTables(ctx, func(table string) (int, error) {
			copied, err := tx.exec(ctx, `INSERT INTO main.`+table+` SELECT * FROM source.`+table)
			return int(copied), err
		})
		return err
	})
	return rows, err
}

func (tx *Tx) fillTables(ctx context.Context, fill func(table string) (rows int, err error)) (rows int, err error) {
	tables, err := tx.dataTables(ctx)
	if err != nil {
		return 0, err
	}
	for _, table := range tables {
		if err := tx.claimEmpty(ctx, table); err != nil {
			return 0, err
		}
		copied, err := fill(table)
		if rows += copied; err != nil {
			return 0, fmt.Errorf("table %s: %w", table, err)
		}
	}
	return rows, nil
}

// dataTables lists the tables that the migrations made, in that order, but
// those about one database or the processes that are running.
func (tx *Tx) dataTables(ctx context.Context) (tables []string, err error) {
	files, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	skipped := []string{"topics", "sealing_identity", "subscribers"}
	creation := regexp.MustCompile(`(?i)(?:CREATE TABLE|RENAME TO)\s+(\w+)`)
	for _, file := range files {
		source, err := migrationFiles.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for _, match := range creation.FindAllStringSubmatch(string(source), -1) {
			table := match[1]
			if exists, err := tx.db.hasTable(ctx, tx, table); err != nil {
				return nil, err
			} else if exists && !slices.Contains(skipped, table) && !slices.Contains(tables, table) {
				tables = append(tables, table)
			}
		}
	}
	return tables, nil
}

func (tx *Tx) claimEmpty(ctx context.Context, table string) error {
	if tx.db.postgres {
		if _, err := tx.exec(ctx, `LOCK TABLE `+table+` IN EXCLUSIVE MODE`); err != nil {
			return err
		}
	}
	used, err := queryOne(ctx, tx, column[bool], `SELECT EXISTS (SELECT 1 FROM `+table+`)`)
	if used {
		return fmt.Errorf("the store already holds %s, and nothing is ever overwritten; import into a new database, or a home without a state.db, before serve starts",
			strings.ReplaceAll(table, "_", " "))
	}
	return err
}

func (tx *Tx) copyTable(ctx context.Context, from *Tx, table string) (copied int, err error) {
	const rowsAtOnce = 128
	rows, err := from.query(ctx, `SELECT * FROM `+table)
	if err != nil {
		return 0, explain(err)
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return 0, err
	}
	var columns []string
	for _, t := range types {
		columns = append(columns, t.Name())
	}
	var values []any
	for rows.Next() {
		for _, t := range types {
			values = append(values, newCell(t.DatabaseTypeName()))
		}
		if err := rows.Scan(values[len(values)-len(types):]...); err != nil {
			return 0, err
		}
		if copied++; copied%rowsAtOnce == 0 {
			if err := tx.insertRows(ctx, table, columns, values); err != nil {
				return 0, err
			}
			values = values[:0]
		}
	}
	if err := rows.Err(); err != nil {
		return 0, explain(err)
	}
	if err := tx.insertRows(ctx, table, columns, values); err != nil {
		return 0, err
	}
	return copied, tx.resumeSerial(ctx, table)
}

// newCell returns a place to scan a column into, which either database takes back as an argument.
func newCell(columnType string) driver.Valuer {
	switch columnType {
	case "BOOLEAN", "BOOL":
		return new(sql.NullBool)
	case "BYTEA":
		return new(bytesCell)
	case "TEXT":
		return new(sql.NullString)
	}
	return new(sql.NullInt64)
}

// A bytesCell keeps an empty value apart from NULL, which SQLite's driver does not.
type bytesCell struct{ sql.Null[[]byte] }

func (c bytesCell) Value() (driver.Value, error) {
	if c.Valid && c.V == nil {
		return []byte{}, nil
	}
	return c.Null.Value()
}

// resumeSerial has a table's key count on from the rows that it was given, as SQLite does by itself.
func (tx *Tx) resumeSerial(ctx context.Context, table string) error {
	if !tx.db.postgres {
		return nil
	}
	key, err := queryOne(ctx, tx, column[string], `SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attidentity <> ''`, table)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = tx.exec(ctx, fmt.Sprintf(`SELECT setval(pg_get_serial_sequence($1, $2), max(%s)) FROM %s`, key, table), table, key)
	return err
}
