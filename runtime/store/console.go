package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// A PassKind says what a pass is good for.
type PassKind string

// The kinds of pass.
const (
	PassLink    PassKind = "link" // opens one session
	PassSession PassKind = "session"
)

// A Pass lets the holder of a token into the console. Only the token's digest is kept.
type Pass struct {
	Kind     PassKind
	Operator string // who asked for the link, if it came from one
	Key      string // otherwise, the name of the key that opened it
	KeyProof string // tells whether the key still has the same value
	Expires  time.Time
}

func passDigest(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

// AddPass keeps a pass, and forgets those that have expired.
func (s *Store) AddPass(ctx context.Context, token string, pass Pass) error {
	return s.Transact(ctx, func(tx *Tx) error {
		if _, err := tx.exec(ctx, `DELETE FROM console_passes WHERE expires_at < $1`, micros(time.Now())); err != nil {
			return err
		}
		_, err := tx.exec(ctx, `INSERT INTO console_passes VALUES ($1, $2, $3, $4, $5, $6)`,
			passDigest(token), pass.Kind, pass.Operator, pass.Key, pass.KeyProof, micros(pass.Expires))
		return err
	})
}

// Pass returns the unexpired pass of a token, or ErrNotFound.
func (s *Store) Pass(ctx context.Context, kind PassKind, token string) (Pass, error) {
	fields := func(p *Pass) []any { return []any{&p.Kind, &p.Operator, &p.Key, &p.KeyProof, (*micros)(&p.Expires)} }
	return queryOne(ctx, s, fields, `SELECT kind, operator, key_name, key_proof, expires_at FROM console_passes
		WHERE digest = $1 AND kind = $2 AND expires_at > $3`, passDigest(token), kind, micros(time.Now()))
}

// SpendPass ends a pass. Of those who try at once, all but one get ErrNotFound.
func (s *Store) SpendPass(ctx context.Context, token string) error {
	deleted, err := s.exec(ctx, `DELETE FROM console_passes WHERE digest = $1`, passDigest(token))
	if err == nil && deleted == 0 {
		return ErrNotFound
	}
	return err
}

// EndSessionsOf ends the sessions that a key has opened.
func (s *Store) EndSessionsOf(ctx context.Context, key string) error {
	_, err := s.exec(ctx, `DELETE FROM console_passes WHERE key_name = $1`, key)
	return err
}

// An InstallRequest is a wish for a server, which waits for others to approve it.
type InstallRequest struct {
	ID        string         `json:"id"`
	Agent     string         `json:"agent_id"`
	Server    string         `json:"server_name"`
	Source    string         `json:"source"`
	Runs      string         `json:"runs"`
	CUE       string         `json:"cue"` // empty until the source has been read
	Choices   []byte         `json:"-"`   // sealed, as they may hold credentials
	Status    ApprovalStatus `json:"status"`
	Requester string         `json:"requested_by"`
	Manager   string         `json:"manager,omitzero"` // who gave the first approval
	DecidedBy string         `json:"decided_by,omitzero"`
	CreatedAt time.Time      `json:"created_at"`
}

func (s *Store) installRequestFields(r *InstallRequest) []any {
	return []any{&r.ID, &r.Agent, &r.Server, &r.Source, &r.Runs, &r.CUE, s.sealed(&r.Choices), &r.Status, &r.Requester, &r.Manager, &r.DecidedBy, (*micros)(&r.CreatedAt)}
}

const installRequestColumns = `id, agent, server, source, runs, cue, choices, status, requester, manager, decided_by, created_at`

func installRequestHorizon() micros { return micros(time.Now().Add(-approvalRetention)) }

// SaveInstallRequest adds a request or records how far it has come, and forgets those that are too old.
func (s *Store) SaveInstallRequest(ctx context.Context, r InstallRequest) error {
	return s.Transact(ctx, func(tx *Tx) error {
		if _, err := tx.exec(ctx, `DELETE FROM install_requests WHERE created_at < $1`, installRequestHorizon()); err != nil {
			return err
		}
		fields := s.installRequestFields(&r)
		_, err := tx.exec(ctx, `INSERT INTO install_requests (`+installRequestColumns+`) VALUES (`+placeholders(1, len(fields))+`)
			ON CONFLICT (id) DO UPDATE SET server = excluded.server, runs = excluded.runs, cue = excluded.cue,
				choices = excluded.choices, status = excluded.status, manager = excluded.manager, decided_by = excluded.decided_by`, fields...)
		return err
	})
}

// InstallRequests lists the requests of the last 30 days that are like one, newest
// first. Only its ID, Requester and Status count, and only where they are set.
func (s *Store) InstallRequests(ctx context.Context, like InstallRequest) ([]InstallRequest, error) {
	return queryAll(ctx, s, s.installRequestFields, `SELECT `+installRequestColumns+` FROM install_requests
		WHERE $1 IN ('', id) AND $2 IN ('', requester) AND $3 IN ('', status) AND created_at >= $4 ORDER BY created_at DESC`,
		like.ID, like.Requester, like.Status, installRequestHorizon())
}
