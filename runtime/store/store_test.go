package store_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func awaitSignal(t *testing.T, signal <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-signal:
	case <-time.After(time.Minute):
		t.Fatal("timed out waiting for " + what)
	}
}

func runSQL(t *testing.T, s *store.Store, statement string) {
	t.Helper()
	noError(t, s.Transact(t.Context(), func(tx *store.Tx) error {
		_, err := tx.Exec(statement)
		return err
	}))
}

func TestStoreIsCreatedOnFirstUseAndIsPrivate(t *testing.T) {
	h, err := home.Locate(filepath.Join(t.TempDir(), "a #home 100%"))
	noError(t, err)
	noError(t, store.New(h).Close())
	if _, err := os.Stat(h.Dir()); err == nil {
		t.Fatal("an unused store made files")
	}
	s := store.New(h)
	defer s.Close()
	noError(t, s.Ping(t.Context()))
	for _, path := range []string{h.StatePath(), h.StatePath() + "-wal", h.IdentityPath()} {
		info, err := os.Stat(path)
		noError(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestTheStoreIsFoundWithoutTheAppliedAgents(t *testing.T) {
	h := must(home.Locate(t.TempDir()))
	applied := home.Applied{Version: home.FormatVersion, Config: schema.Config{Store: schema.Store{Postgres: schema.Value{Text: "postgres:///db"}}}}
	for _, files := range []map[string]any{
		{h.SelectionPath(): applied.Claim(), h.AppliedPath(): home.Applied{Version: home.FormatVersion}},
		{h.SelectionPath(): "damaged", h.AppliedPath(): applied},
		{h.SelectionPath(): "damaged", h.AppliedPath(): "damaged"},
	} {
		for path, content := range files {
			noError(t, home.WriteFile(path, must(home.Encode(content))))
		}
		if !store.New(h).Shared() {
			t.Errorf("with %+v, it takes state.db", files)
		}
	}
}

func TestManyOpenAndWriteAtOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		const writers = 8
		var group errgroup.Group
		for range writers {
			s := db.Open()
			group.Go(func() error {
				return s.Transact(t.Context(), func(tx *store.Tx) error {
					if err := tx.Serialize(t.Context(), "count"); err != nil {
						return err
					}
					_, err := tx.Exec(`CREATE TABLE IF NOT EXISTS turns (n BIGINT PRIMARY KEY); INSERT INTO turns SELECT count(*) FROM turns`)
					return err
				})
			})
		}
		noError(t, group.Wait())
	})
}

func TestACrowdOfReadersSharesAFewConnections(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		s := db.Open()
		pool, _, err := s.DB(t.Context())
		noError(t, err)
		var crowd errgroup.Group
		for range 200 {
			crowd.Go(func() error {
				conn, err := pool.Conn(t.Context())
				if err != nil {
					return err
				}
				defer conn.Close()
				time.Sleep(10 * time.Millisecond)
				if open := pool.Stats().OpenConnections; open > 16 {
					return fmt.Errorf("%d connections are open", open)
				}
				return nil
			})
		}
		noError(t, s.SaveConditions(t.Context(), []reconcile.Condition{{Kind: "k", Key: "a", State: reconcile.Ready}}))
		noError(t, crowd.Wait())
	})
}

func TestFailedTransactionLeavesNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		s := db.Open()
		runSQL(t, s, `CREATE TABLE once (n BIGINT PRIMARY KEY)`)
		err := s.Transact(t.Context(), func(tx *store.Tx) error {
			_, err := tx.Exec(`INSERT INTO once VALUES (1)`)
			return errors.Join(err, os.ErrInvalid)
		})
		if !errors.Is(err, os.ErrInvalid) {
			t.Fatal(err)
		}
		runSQL(t, s, `INSERT INTO once VALUES (1)`)
	})
}

func TestNewerSchemaIsRefusedUntouched(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		s := db.Open()
		runSQL(t, s, `UPDATE goose_db_version SET version_id = 9999 WHERE version_id = 1`)
		noError(t, s.Close())
		before, _ := os.ReadFile(db.Home.StatePath())
		if err := db.Open().Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "upgrade duduclaw") {
			t.Fatalf("got %v", err)
		}
		if after, _ := os.ReadFile(db.Home.StatePath()); string(before) != string(after) {
			t.Error("the file changed")
		}
	})
}

func TestLocksExclude(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, first, second := t.Context(), db.Open(), db.Open()
		lock, err := first.Lock(ctx, "a/../b")
		noError(t, err)
		for _, s := range []*store.Store{first, second} {
			if _, err := s.TryLock(ctx, "a/../b"); !errors.Is(err, store.ErrLocked) {
				t.Fatalf("a held lock gave %v", err)
			}
			if held, err := s.Held(ctx, "a/../b"); !held || err != nil {
				t.Fatalf("held = %v, %v", held, err)
			}
		}
		other, err := second.TryLock(ctx, "b")
		noError(t, err)
		other.Release()
		if held, err := first.Held(ctx, "b"); held || err != nil {
			t.Fatalf("after release, held = %v, %v", held, err)
		}
		time.AfterFunc(10*time.Millisecond, lock.Release)
		next, err := second.Lock(ctx, "a/../b")
		noError(t, err)
		defer next.Release()
		if lock.Context().Err() == nil {
			t.Error("two hold the lock")
		}
	})
}

func TestWatchSeesAnotherProcess(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		changes := db.Open().Watch(t.Context(), "news")
		awaitSignal(t, changes, "the watch to start")
		noError(t, db.Open().Transact(t.Context(), func(tx *store.Tx) error {
			tx.Notify("news")
			return nil
		}))
		awaitSignal(t, changes, "the change")
	})
}

func TestPostgresRecoversFromLostConnections(t *testing.T) {
	db := storetest.Postgres(t)
	ctx, s := t.Context(), db.Open()
	lock, err := s.Lock(ctx, "a")
	noError(t, err)
	defer lock.Release()
	changes := s.Watch(ctx, "news")
	awaitSignal(t, changes, "the watch to start")

	admin, err := sql.Open("pgx", db.URL)
	noError(t, err)
	defer admin.Close()
	_, err = admin.Exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	noError(t, err)

	awaitSignal(t, changes, "word of the outage")
	awaitSignal(t, changes, "the watch to resume")
	awaitSignal(t, lock.Context().Done(), "word of the lost lock")
	if cause := context.Cause(lock.Context()); !errors.Is(cause, store.ErrLockLost) {
		t.Errorf("cause = %v", cause)
	}
	again, err := s.Lock(ctx, "a")
	noError(t, err)
	defer again.Release()
	lock.Release()
	if held, err := s.Held(ctx, "a"); !held || err != nil {
		t.Errorf("releasing the lost lock freed its successor: %v, %v", held, err)
	}
}

func TestSQLiteErrorsSayWhatToDo(t *testing.T) {
	ctx, h := t.Context(), must(home.Locate(t.TempDir()))
	first, second := store.At(h, ""), store.At(h, "")
	pool, _, err := second.DB(ctx)
	noError(t, err)
	pool.SetMaxOpenConns(1)
	must(pool.Exec(`PRAGMA busy_timeout = 0`))
	err = first.Transact(ctx, func(*store.Tx) error { return second.Transact(ctx, func(*store.Tx) error { return nil }) })
	if !strings.Contains(fmt.Sprint(err), "another process keeps the home's state.db locked") {
		t.Errorf("while locked: %v", err)
	}

	noError(t, errors.Join(first.Close(), second.Close(), os.Remove(h.StatePath()), os.Mkdir(h.StatePath(), home.DirMode)))
	if err := store.At(h, "").Ping(ctx); !strings.Contains(fmt.Sprint(err), "check that the home is yours and writable") {
		t.Errorf("with no file to open: %v", err)
	}
}

func TestErrorsHoldNoPartOfTheURL(t *testing.T) {
	h, err := home.Locate(t.TempDir())
	noError(t, err)
	for url, unavailable := range map[string]bool{
		"postgres://hush:hush@/hush?host=" + filepath.Join(t.TempDir(), "hush"): true,
		"postgres://hush:hush@hush:port/hush":                                   false,
	} {
		err := store.At(h, url).Ping(t.Context())
		if err == nil || strings.Contains(err.Error(), "hush") || errors.Is(err, store.ErrUnavailable) != unavailable {
			t.Errorf("%s gave %v", url, err)
		}
	}
}
