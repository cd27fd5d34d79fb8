package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/bridge/oauth"
)

// A SignInEntry is what can be known of a sign-in without opening it.
type SignInEntry struct {
	oauth.Account
	Revision string
	Removed  time.Time // when the config stopped declaring it; zero while it does
}

// SignInEntries lists the stored sign-ins, in order.
func (s *Store) SignInEntries(ctx context.Context) ([]SignInEntry, error) {
	return queryAll(ctx, s, signInEntryFields, `SELECT agent, server, revision, removed_at FROM sign_ins ORDER BY agent, server`)
}

// SignInEntry returns one of them, or ErrNotFound.
func (s *Store) SignInEntry(ctx context.Context, account oauth.Account) (SignInEntry, error) {
	return queryOne(ctx, s, signInEntryFields,
		`SELECT agent, server, revision, removed_at FROM sign_ins WHERE agent = $1 AND server = $2`, account.Agent, account.Server)
}

func signInEntryFields(e *SignInEntry) []any {
	return []any{&e.Agent, &e.Server, &e.Revision, (*micros)(&e.Removed)}
}

// SetSignInRemoved sets SignInEntry.Removed.
func (s *Store) SetSignInRemoved(ctx context.Context, account oauth.Account, removed time.Time) error {
	_, err := s.exec(ctx, `UPDATE sign_ins SET removed_at = $3 WHERE agent = $1 AND server = $2`, account.Agent, account.Server, micros(removed))
	return err
}

// SignIn implements oauth.Store. It unseals only what has changed.
func (s *Store) SignIn(ctx context.Context, account oauth.Account, known *oauth.SignIn) (*oauth.SignIn, error) {
	var knownRevision string
	if known != nil {
		knownRevision = known.Revision
	}
	var state []byte
	revision, err := queryOne(ctx, s, func(revision *string) []any { return []any{revision, s.sealed(&state)} },
		`SELECT revision, CASE WHEN revision <> $3 THEN state END FROM sign_ins WHERE agent = $1 AND server = $2`,
		account.Agent, account.Server, knownRevision)
	switch {
	case errors.Is(err, ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case revision == knownRevision:
		return known, nil
	}
	var stored storedSignIn
	// The decoder's message may quote a token.
	if json.Unmarshal(state, &stored) != nil || stored.Account != account {
		return nil, fmt.Errorf(`it is damaged; run "duduclaw logout %s %s" and log in again`, account.Agent, account.Server)
	}
	stored.Revision = revision
	return &stored.SignIn, nil
}

// A storedSignIn names its owner under the seal, so that it is of no use in another's row.
type storedSignIn struct {
	Account oauth.Account `json:"account"`
	oauth.SignIn
}

// SaveSignIn implements oauth.Store.
func (s *Store) SaveSignIn(ctx context.Context, account oauth.Account, signIn *oauth.SignIn) error {
	state, err := json.Marshal(storedSignIn{account, *signIn})
	if err != nil {
		return err
	}
	signIn.Revision = rand.Text()
	_, err = s.exec(ctx, `INSERT INTO sign_ins (agent, server, revision, state) VALUES ($1, $2, $3, $4)
		ON CONFLICT (agent, server) DO UPDATE SET revision = excluded.revision, state = excluded.state`,
		account.Agent, account.Server, signIn.Revision, s.sealed(&state))
	return err
}

// LockSignIn implements oauth.Store.
func (s *Store) LockSignIn(ctx context.Context, account oauth.Account) (unlock func(), err error) {
	lock, err := s.Lock(ctx, "sign-in/"+account.String())
	if err != nil {
		return nil, err
	}
	return lock.Release, nil
}

// DeleteSignIn deletes an account's sign-in and unfinished logins. The caller holds the lock.
func (s *Store) DeleteSignIn(ctx context.Context, account oauth.Account) error {
	return s.Transact(ctx, func(tx *Tx) error {
		for _, table := range []string{"sign_ins", "pending_logins"} {
			if _, err := tx.exec(ctx, `DELETE FROM `+table+` WHERE agent = $1 AND server = $2`, account.Agent, account.Server); err != nil {
				return err
			}
		}
		return nil
	})
}

// SavePendingLogin implements oauth.Store. It also clears out the logins that were abandoned.
func (s *Store) SavePendingLogin(ctx context.Context, login *oauth.PendingLogin) error {
	state, err := json.Marshal(login)
	if err != nil {
		return err
	}
	return s.Transact(ctx, func(tx *Tx) error {
		if _, err := tx.exec(ctx, `DELETE FROM pending_logins WHERE started_at < $1`, micros(login.Started.Add(-oauth.LoginLifetime))); err != nil {
			return err
		}
		_, err := tx.exec(ctx, `INSERT INTO pending_logins (id, agent, server, state, started_at) VALUES ($1, $2, $3, $4, $5)`,
			login.ID, login.Account.Agent, login.Account.Server, s.sealed(&state), micros(login.Started))
		return err
	})
}

// PendingLogin implements oauth.Store.
func (s *Store) PendingLogin(ctx context.Context, id string) (*oauth.PendingLogin, error) {
	state, err := queryOne(ctx, s, func(state *[]byte) []any { return []any{s.sealed(state)} }, `SELECT state FROM pending_logins WHERE id = $1`, id)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	login := new(oauth.PendingLogin)
	if json.Unmarshal(state, login) != nil || login.ID != id {
		return nil, errors.New("the stored login is damaged; log in again")
	}
	return login, nil
}

// SpendPendingLogin implements oauth.Store.
func (s *Store) SpendPendingLogin(ctx context.Context, id string) (bool, error) {
	deleted, err := s.exec(ctx, `DELETE FROM pending_logins WHERE id = $1`, id)
	return deleted == 1, err
}
