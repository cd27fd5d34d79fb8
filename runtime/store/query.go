package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"
)

// A querier is a *Store or a *Tx.
type querier interface {
	query(ctx context.Context, statement string, args ...any) (*sql.Rows, error)
}

func (s *Store) query(ctx context.Context, statement string, args ...any) (*sql.Rows, error) {
	db, err := s.database(ctx)
	if err != nil {
		return nil, err
	}
	return db.query(ctx, statement, args...)
}

func (db *database) query(ctx context.Context, statement string, args ...any) (*sql.Rows, error) {
	return db.QueryContext(ctx, statement, args...)
}

func (tx *Tx) query(ctx context.Context, statement string, args ...any) (*sql.Rows, error) {
	return tx.QueryContext(ctx, statement, args...)
}

// queryAll reads every row into a T. Fields says where in a T each column goes.
func queryAll[T any](ctx context.Context, q querier, fields func(*T) []any, statement string, args ...any) ([]T, error) {
	var all []T
	err := queryEach(ctx, q, fields, func(row T) error { all = append(all, row); return nil }, statement, args...)
	if err != nil {
		return nil, err
	}
	return all, nil
}

// queryEach is queryAll for more rows than fit in memory.
func queryEach[T any](ctx context.Context, q querier, fields func(*T) []any, visit func(T) error, statement string, args ...any) error {
	rows, err := q.query(ctx, statement, args...)
	if err != nil {
		return explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return explain(err)
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return explain(rows.Err())
}

// queryOne is queryAll for a query of one row. With none, the error is ErrNotFound.
func queryOne[T any](ctx context.Context, q querier, fields func(*T) []any, statement string, args ...any) (row T, err error) {
	all, err := queryAll(ctx, q, fields, statement, args...)
	if err != nil {
		return row, err
	} else if len(all) == 0 {
		return row, ErrNotFound
	}
	return all[0], nil
}

// column is the fields of a query with one column.
func column[T any](value *T) []any { return []any{value} }

// A criteria builds a WHERE clause of only the tests that apply, since a database
// uses no index for a test that an argument switches off.
type criteria struct {
	tests []string
	args  []any
}

// and adds a test, in which %s stands for the value.
func (c *criteria) and(test string, value any) {
	c.args = append(c.args, value)
	c.tests = append(c.tests, fmt.Sprintf(test, placeholders(len(c.args), 1)))
}

// equal adds a test of a column, unless value is empty.
func (c *criteria) equal(column, value string) {
	if value != "" {
		c.and(column+" = %s", value)
	}
}

func (c *criteria) where() string {
	if c.tests == nil {
		return ""
	}
	return " WHERE " + strings.Join(c.tests, " AND ")
}

// rowLimit is a LIMIT clause, or none for 0.
func rowLimit(limit int) string {
	if limit == 0 {
		return ""
	}
	return fmt.Sprint(" LIMIT ", limit)
}

// micros is a time as a BIGINT column, in which 0 is the zero time. Pass
// micros(t) as an argument, and scan into (*micros)(&t).
type micros time.Time

func (m micros) Value() (driver.Value, error) {
	if time.Time(m).IsZero() {
		return int64(0), nil
	}
	return time.Time(m).UnixMicro(), nil
}

func (m *micros) Scan(value any) error {
	var number sql.NullInt64
	err := number.Scan(value)
	if *m = (micros{}); number.Int64 != 0 {
		*m = micros(time.UnixMicro(number.Int64).UTC())
	}
	return err
}

// sealed is data as a BYTEA column that only the home's identity opens, in
// which nil is NULL. It is both an argument and a place to scan into.
func (s *Store) sealed(data *[]byte) sealedColumn { return sealedColumn{s, data} }

type sealedColumn struct {
	store *Store
	data  *[]byte
}

func (c sealedColumn) Value() (driver.Value, error) {
	if *c.data == nil {
		return nil, nil
	}
	return c.store.home.Seal(*c.data)
}

func (c sealedColumn) Scan(value any) (err error) {
	if *c.data = nil; value == nil {
		return nil
	}
	ciphertext, _ := value.([]byte)
	if *c.data, err = c.store.home.Unseal(ciphertext); err != nil {
		return fmt.Errorf("%w: %w", errCannotUnseal, err)
	}
	return nil
}

// placeholders gives "$2, $3" for 2 and 2.
func placeholders(first, count int) string {
	list := make([]string, count)
	for i := range list {
		list[i] = fmt.Sprintf("$%d", first+i)
	}
	return strings.Join(list, ", ")
}

// NewID returns a random id that is short enough to type.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }
