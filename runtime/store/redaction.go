package store

import (
	"context"
	"errors"
	"time"
)

// KeepOriginals implements redact.Vault. It also erases those that have expired.
func (s *Store) KeepOriginals(ctx context.Context, agent string, originals map[string]string, expires time.Time) error {
	return s.Transact(ctx, func(tx *Tx) error {
		if _, err := tx.exec(ctx, `DELETE FROM redacted_originals WHERE expires_at <= $1`, micros(time.Now())); err != nil {
			return err
		}
		for marker, original := range originals {
			// A marker stands for one text, so a known one needs no sealing again.
			known, err := tx.execOften(ctx, `UPDATE redacted_originals SET expires_at = $3 WHERE agent = $1 AND marker = $2`, agent, marker, micros(expires))
			if err == nil && known == 0 {
				_, err = tx.execOften(ctx, `INSERT INTO redacted_originals (agent, marker, original, expires_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
					agent, marker, s.sealed(new([]byte(original))), micros(expires))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// Original implements redact.Vault.
func (s *Store) Original(ctx context.Context, agent, marker string) (original string, ok bool, err error) {
	text, err := queryOne(ctx, s, func(text *[]byte) []any { return []any{s.sealed(text)} },
		`SELECT original FROM redacted_originals WHERE agent = $1 AND marker = $2 AND expires_at > $3`, agent, marker, micros(time.Now()))
	if errors.Is(err, ErrNotFound) {
		return "", false, nil
	}
	return string(text), err == nil, err
}
