package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"

	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/sleep"
)

const (
	// A transaction takes the write lock at once, as one that asked for it later
	// could not wait. FULL makes a commit outlast a power cut. With rarer checkpoints, an
	// index page that many commits change is copied to the database only once.
	sqliteOptions = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)&_pragma=wal_autocheckpoint(8000)"
	pollInterval  = 100 * time.Millisecond
)

var errDamaged = errors.New(`the home's state.db is damaged; restore it from a backup (move it aside with any state.db-wal, then run "duduclaw state import"), ` +
	`or only move it aside, to start with no sign-ins, events or toolbox data`)

type sqliteEngine struct {
	pool    *sql.DB
	lockDir string
	writer  *semaphore.Weighted // SQLite's own wait is a sleep, and is not fair
}

func sqliteURL(path, options string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}).String()
}

func openSQLite(ctx context.Context, h *home.Home) (*database, error) {
	pool, err := sql.Open("sqlite", sqliteURL(h.StatePath(), sqliteOptions))
	if err != nil {
		return nil, err
	}
	limitPool(pool)
	db := &database{DB: pool, engine: &sqliteEngine{pool, filepath.Join(h.Dir(), "locks"), semaphore.NewWeighted(1)}, prepared: map[string]*sql.Stmt{}}
	return db.prepare(ctx, func(ctx context.Context) error {
		err := findOrCreate(ctx, h)
		if err == nil {
			err = db.migrate(ctx, newest)
		}
		if err != nil {
			return fmt.Errorf("cannot open %s: %w", h.StatePath(), explainSQLite(err))
		}
		return nil
	})
}

// findOrCreate refuses a file that was cut short in a way that SQLite overlooks:
// it would pad a part of a page, and start an empty file afresh.
func findOrCreate(ctx context.Context, h *home.Home) error {
	const smallestPage = 512
	switch info, err := os.Stat(h.StatePath()); {
	case err == nil && info.Mode().IsRegular() && (info.Size() == 0 || info.Size()%smallestPage != 0):
		return errDamaged
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	// No identity is made once the file exists.
	if _, err := h.EnsureIdentity(); err != nil {
		return err
	}
	return create(ctx, h.StatePath())
}

// create makes a database that is never seen empty, with our mode, which SQLite gives its journals too.
func create(ctx context.Context, path string) error {
	draft := home.DraftPath(path)
	if err := os.WriteFile(draft, nil, home.FileMode); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", sqliteURL(draft, sqliteOptions))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, `PRAGMA journal_mode = WAL`)
	// The journals of a database that was moved aside would be replayed into this one.
	if err = errors.Join(err, db.Close(), os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm")); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func (e *sqliteEngine) awaitTurn(ctx context.Context) (func(), error) {
	return func() { e.writer.Release(1) }, e.writer.Acquire(ctx, 1)
}

func (e *sqliteEngine) lockPath(name string) string {
	return filepath.Join(e.lockDir, fmt.Sprintf("%016x", uint64(lockKey(name))))
}

func (e *sqliteEngine) tryLock(_ context.Context, name string, _ func(error)) (func(), error) {
	if err := os.MkdirAll(e.lockDir, home.DirMode); err != nil {
		return nil, err
	}
	for {
		file := flock.New(e.lockPath(name), flock.SetPermissions(home.FileMode))
		if locked, err := file.TryLock(); err != nil {
			return nil, err
		} else if !locked {
			return nil, ErrLocked
		}
		// The last holder removed its file, and we may have opened it just before.
		ours, err := file.Stat()
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		if current, err := os.Stat(file.Path()); err == nil && os.SameFile(ours, current) {
			return func() {
				_ = os.Remove(file.Path()) // Windows keeps an open file, which does no harm
				_ = file.Close()
			}, nil
		}
		_ = file.Close()
	}
}

// held asks for a shared lock, so that two who ask do not take each other for the holder.
func (e *sqliteEngine) held(_ context.Context, name string) (bool, error) {
	file := flock.New(e.lockPath(name), flock.SetFlag(os.O_RDONLY))
	defer file.Close()
	free, err := file.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, err
}

func (e *sqliteEngine) notify(ctx context.Context, tx *Tx, topic Topic) error {
	_, err := tx.execOften(ctx, `INSERT INTO topics VALUES ($1, 1) ON CONFLICT DO UPDATE SET changes = changes + 1`, topic)
	return err
}

func (e *sqliteEngine) listen(ctx context.Context, changed func(Topic)) error {
	type counter struct {
		topic   Topic
		changes int64
	}
	fields := func(c *counter) []any { return []any{&c.topic, &c.changes} }
	seen := map[Topic]int64{everyTopic: -1}
	for {
		counters, err := queryAll(ctx, &database{DB: e.pool}, fields, `SELECT topic, changes FROM topics`)
		if err != nil {
			return err
		}
		for _, c := range append(counters, counter{topic: everyTopic}) {
			if seen[c.topic] != c.changes {
				seen[c.topic] = c.changes
				changed(c.topic)
			}
		}
		if !sleep.For(ctx, pollInterval) {
			return nil
		}
	}
}

func (e *sqliteEngine) close() error { return e.pool.Close() }
