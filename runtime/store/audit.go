package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema/home"
)

const topicAudit Topic = "audit"

const auditBatch = 4096

// CopyAudit brings the store's copy of the home's audit log up to date. Each
// record is copied once, however many processes try and wherever one dies.
func (s *Store) CopyAudit(ctx context.Context, replica, host string) error {
	for {
		from, err := auditPosition(ctx, s, replica)
		if err != nil {
			return err
		}
		var position home.AuditPosition
		if err := json.Unmarshal([]byte(from), &position); err != nil {
			return err
		}
		records, position, err := s.home.AuditAfter(ctx, position, auditBatch)
		if err != nil || len(records) == 0 {
			return err
		}
		to, err := json.Marshal(position, json.Deterministic(true))
		if err != nil {
			return err
		}
		values := make([]any, 0, 3*len(records))
		for _, record := range records {
			values = append(values, micros(record.Time), host, string(record.AppendLine(nil)))
		}
		if added, err := s.addAudit(ctx, replica, from, string(to), values); err != nil || added && len(records) < auditBatch {
			return err
		}
	}
}

func auditPosition(ctx context.Context, q querier, replica string) (string, error) {
	position, err := queryOne(ctx, q, column[string], `SELECT position FROM audit_positions WHERE replica = $1`, replica)
	if errors.Is(err, ErrNotFound) {
		return "{}", nil
	}
	return position, err
}

// addAudit adds nothing if another process has moved the position on.
func (s *Store) addAudit(ctx context.Context, replica, from, to string, values []any) (added bool, err error) {
	err = s.Transact(ctx, func(tx *Tx) error {
		// Whoever has seen one seq must have seen all before it.
		if err := tx.Serialize(ctx, "audit"); err != nil {
			return err
		}
		if current, err := auditPosition(ctx, tx, replica); err != nil || current != from {
			return err
		}
		if _, err := tx.exec(ctx, `INSERT INTO audit_positions VALUES ($1, $2) ON CONFLICT (replica) DO UPDATE SET position = $2`, replica, to); err != nil {
			return err
		}
		added = true
		tx.Notify(topicAudit)
		return tx.insertRows(ctx, "audit_records", []string{"written_at", "host", "line"}, values)
	})
	return added, err
}

// ReadAudit is home.ReadAudit over the copies. Once it follows, it waits out an outage.
func (s *Store) ReadAudit(ctx context.Context, filter home.AuditFilter, follow bool, visit func(home.AuditRecord) error) error {
	var changes <-chan struct{}
	if follow {
		watching, stop := context.WithCancel(ctx)
		defer stop()
		changes = s.Watch(watching, topicAudit)
	}
	seen, err := queryOne(ctx, s, column[int64], `SELECT COALESCE(MAX(seq), 0) FROM audit_records`)
	if err != nil {
		return err
	}
	where, args := "written_at >= $2", []any{seen, micros(filter.Since)}
	for _, member := range filter.Members() {
		args = append(args, string(member))
		where += fmt.Sprintf(" AND replace(line, $%d, '') <> line", len(args)) // "contains", in both databases
	}
	read := func(statement string) error {
		return queryEach(ctx, s, auditFields, func(row auditRow) error {
			record := home.AuditRecord{Host: row.host}
			if err := json.Unmarshal(row.line, &record); err != nil {
				return err
			}
			seen = max(seen, row.seq)
			return visit(record)
		}, statement, args...)
	}
	err = read(fmt.Sprintf(`SELECT seq, host, line FROM (
		SELECT * FROM audit_records WHERE seq <= $1 AND %s ORDER BY written_at DESC, seq DESC%s
	) AS newest ORDER BY written_at, seq`, where, rowLimit(filter.Limit)))
	for follow && err == nil && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-changes:
			args[0] = seen
			if err = read(`SELECT seq, host, line FROM audit_records WHERE seq > $1 AND ` + where + ` ORDER BY seq`); errors.Is(err, ErrUnavailable) || ctx.Err() != nil {
				err = nil
			}
		}
	}
	return err
}

type auditRow struct {
	seq  int64
	host string
	line []byte
}

func auditFields(row *auditRow) []any { return []any{&row.seq, &row.host, &row.line} }

// PruneAudit deletes the copies of records that were written before a time.
func (s *Store) PruneAudit(ctx context.Context, before time.Time) error {
	_, err := s.exec(ctx, `DELETE FROM audit_records WHERE written_at < $1`, micros(before))
	return err
}
