package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"
)

// KeepOriginals implements redact.Vault. It also erases those that have expired.
func (s *Store) KeepOriginals(ctx context.Context, agent string, originals map[string]string, expires time.Time) error {
	return s.Transact(ctx, func(tx *Tx) error {
		sealer, err := s.originalsSealer(agent)
		if err != nil {
			return err
		}
		// Two that wrote the same markers in different orders would deadlock.
		if err := tx.Serialize(ctx, "originals"); err != nil {
			return err
		}
		if _, err := tx.exec(ctx, `DELETE FROM redacted_originals WHERE expires_at <= $1`, micros(time.Now())); err != nil {
			return err
		}
		for marker, original := range originals {
			if _, err := tx.execOften(ctx, `INSERT INTO redacted_originals (agent, marker, original, expires_at) VALUES ($1, $2, $3, $4)
				ON CONFLICT (agent, marker) DO UPDATE SET expires_at = excluded.expires_at`, // a marker stands for one text
				agent, marker, sealer.Seal(nil, nil, []byte(original), []byte(marker)), micros(expires)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Original implements redact.Vault.
func (s *Store) Original(ctx context.Context, agent, marker string) (original string, ok bool, err error) {
	sealed, err := queryOne(ctx, s, column[[]byte],
		`SELECT original FROM redacted_originals WHERE agent = $1 AND marker = $2 AND expires_at > $3`, agent, marker, micros(time.Now()))
	if errors.Is(err, ErrNotFound) {
		return "", false, nil
	} else if err != nil {
		return "", false, err
	}
	sealer, err := s.originalsSealer(agent)
	if err != nil {
		return "", false, err
	}
	text, err := sealer.Open(nil, nil, sealed, []byte(marker))
	if err != nil {
		return "", false, fmt.Errorf("%w: %w", errCannotUnseal, err)
	}
	return string(text), true, nil
}

// originalsSealer has a key that only the home's identity gives. One result may hold many
// thousand originals, and age's key exchange for each would keep every other writer waiting.
func (s *Store) originalsSealer(agent string) (cipher.AEAD, error) {
	identity, err := s.home.Identity()
	if err != nil {
		return nil, err
	}
	key, err := hkdf.Key(sha256.New, []byte(identity.String()), nil, "redacted originals of "+agent, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
