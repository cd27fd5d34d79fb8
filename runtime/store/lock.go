package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/schema/sleep"
)

// What can go wrong with a lock.
var (
	ErrLocked   = errors.New("the lock is held by another")
	ErrLockLost = errors.New("the connection that held a lock in the store was lost")
)

// A Lock excludes every other holder of its name, in this process or another.
// It ends with its process.
type Lock struct {
	ctx     context.Context
	release func()
}

// Context is for the work that the lock guards. It ends with the context that
// took the lock, on Release, and with the cause ErrLockLost when the lock is lost.
func (l *Lock) Context() context.Context { return l.ctx }

// Release gives the lock up. It must be called, and may be called again.
func (l *Lock) Release() { l.release() }

// Lock waits for the named lock. Any text is a name.
func (s *Store) Lock(ctx context.Context, name string) (*Lock, error) {
	return awaitLock(ctx, func() (*Lock, error) { return s.TryLock(ctx, name) })
}

// TryLock takes the named lock, or returns ErrLocked.
func (s *Store) TryLock(ctx context.Context, name string) (*Lock, error) {
	db, err := s.database(ctx)
	if err != nil {
		return nil, err
	}
	return db.takeLock(ctx, name)
}

// Held reports whether anyone holds the named lock.
func (s *Store) Held(ctx context.Context, name string) (bool, error) {
	db, err := s.database(ctx)
	if err != nil {
		return false, err
	}
	held, err := db.held(ctx, name)
	return held, explain(err)
}

func (db *database) takeLock(ctx context.Context, name string) (*Lock, error) {
	ctx, end := context.WithCancelCause(ctx)
	release, err := db.tryLock(ctx, name, end)
	if err != nil {
		end(nil)
		return nil, explain(err)
	}
	return &Lock{ctx, sync.OnceFunc(func() {
		end(nil)
		release()
	})}, nil
}

// prepare runs setUp while no other process is opening the database. It
// closes the database if that fails.
func (db *database) prepare(ctx context.Context, setUp func(context.Context) error) (*database, error) {
	lock, err := awaitLock(ctx, func() (*Lock, error) { return db.takeLock(ctx, "migration") })
	if err == nil {
		err = setUp(lock.Context())
		lock.Release()
	}
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	return db, nil
}

func awaitLock(ctx context.Context, try func() (*Lock, error)) (*Lock, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if lock, err := try(); !errors.Is(err, ErrLocked) {
			return lock, err
		}
		if !sleep.For(ctx, pause) {
			return nil, context.Cause(ctx)
		}
	}
}

func lockKey(name string) int64 {
	sum := sha256.Sum256([]byte(name))
	return int64(binary.BigEndian.Uint64(sum[:]))
}
