// Package store keeps live state in SQLite or PostgreSQL, with its logic
// written once. Each feature has a file here, and one in migrations.
//
// The SQL is what both databases accept: $1 placeholders, RETURNING and ON
// CONFLICT, and the types TEXT, BIGINT, BOOLEAN and BYTEA. A time is a BIGINT
// (see micros). Whatever is secret goes through sealed.
package store

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/sleep"
)

// The errors that callers tell apart.
var (
	ErrNotFound = errors.New("not found")
	// ErrUnavailable means that the database is away. A later call tries again.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrOtherIdentity means that this home could not open what the store's other hosts seal.
	ErrOtherIdentity = errors.New("the store belongs to another identity.key")

	errClosed       = errors.New("the store is closed")
	errCannotUnseal = errors.New("cannot open sealed data; every host of a store needs the identity.key that sealed it")
)

// A Store is a database that is opened, and migrated, by the first call that
// needs it. It is safe for concurrent use, also by many processes.
type Store struct {
	home   *home.Home
	locate func() (url string, err error)

	opening  *semaphore.Weighted // guards closed, and changes to open
	closed   bool
	open     atomic.Pointer[database]
	watchers watchers
}

// A database is an open pool, and what differs between the two kinds.
type database struct {
	*sql.DB
	engine
	postgres bool
	prepared map[string]*sql.Stmt // on SQLite, by execOften
}

// limitPool has a crowd of callers wait their turn, as each connection takes memory and descriptors.
func limitPool(pool *sql.DB) {
	const connections = 16
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	pool.SetConnMaxIdleTime(time.Minute)
}

type engine interface {
	// awaitTurn queues this process's writers, where only one can write at a time.
	awaitTurn(ctx context.Context) (done func(), err error)
	// tryLock takes a lock or returns ErrLocked. It calls lost if the lock slips away.
	tryLock(ctx context.Context, name string, lost func(error)) (release func(), err error)
	held(ctx context.Context, name string) (bool, error)
	notify(ctx context.Context, tx *Tx, topic Topic) error
	// listen reports changes until it fails or ctx ends, starting with everyTopic.
	listen(ctx context.Context, changed func(Topic)) error
	close() error
}

// New returns the store that the home's applied config names: its state.db,
// unless that config declares PostgreSQL.
func New(h *home.Home) *Store {
	return newStore(h, func() (string, error) { return appliedURL(h) })
}

// At returns the store at a PostgreSQL URL, or for "" the home's state.db.
func At(h *home.Home, url string) *Store {
	return newStore(h, func() (string, error) { return url, nil })
}

func newStore(h *home.Home, locate func() (string, error)) *Store {
	return &Store{home: h, locate: locate, opening: semaphore.NewWeighted(1)}
}

func appliedURL(h *home.Home) (string, error) {
	claim, err := h.ReadClaim()
	if err != nil {
		return "", err
	}
	reference := claim.Postgres
	if reference.Secret == "" {
		return reference.Text, nil
	}
	runtime, err := h.ReadRuntimeSecrets()
	if err != nil {
		return "", err
	}
	url, err := runtime.Secrets.Resolve(reference)
	if err == nil && url == "" {
		err = errBadURL
	}
	return url, err
}

// database opens the store if need be. A failure is not remembered.
func (s *Store) database(ctx context.Context) (*database, error) {
	if db := s.open.Load(); db != nil {
		return db, nil
	}
	if err := s.opening.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.opening.Release(1)
	if db := s.open.Load(); db != nil {
		return db, nil
	} else if s.closed {
		return nil, errClosed
	}
	url, err := s.locate()
	if err != nil {
		return nil, err
	}
	var db *database
	if url == "" {
		db, err = openSQLite(ctx, s.home)
	} else {
		db, err = openPostgres(ctx, s.home, url)
	}
	if err != nil {
		return nil, explain(err)
	}
	s.open.Store(db)
	return db, nil
}

// DB opens the store and returns its pool, for statements that have no method here.
func (s *Store) DB(ctx context.Context) (pool *sql.DB, postgres bool, err error) {
	db, err := s.database(ctx)
	if err != nil {
		return nil, false, err
	}
	return db.DB, db.postgres, nil
}

// Shared reports whether the store is PostgreSQL, which several hosts may use. It opens nothing.
func (s *Store) Shared() bool {
	if db := s.open.Load(); db != nil {
		return db.postgres
	}
	url, err := s.locate()
	return url != "" || err != nil // the next call that needs the database reports the error
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	db, err := s.database(ctx)
	if err != nil {
		return err
	}
	return explain(db.PingContext(ctx))
}

// Await returns once the database answers, or ctx ends. It waits out every
// failure but those that only an operator can end.
func (s *Store) Await(ctx context.Context) error {
	for {
		if err := s.Ping(ctx); err == nil || errors.Is(err, home.ErrNewer) || errors.Is(err, ErrOtherIdentity) {
			return err
		}
		if !sleep.For(ctx, time.Second) {
			return nil
		}
	}
}

// Close closes the database, if it was ever opened.
func (s *Store) Close() error {
	if err := s.opening.Acquire(context.Background(), 1); err != nil {
		return err
	}
	defer s.opening.Release(1)
	s.closed = true
	s.watchers.stopListening()
	if db := s.open.Swap(nil); db != nil {
		return db.close()
	}
	return nil
}
