package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"duduclaw.dev/duduclaw/schema/sleep"
)

// advisoryLocks holds all of a process's locks in one session, so that a
// thousand subscriptions need one connection. As the session is pinged, it is
// also what notices that the database has fallen silent.
type advisoryLocks struct {
	config    *pgx.ConnConfig
	onSilence func()

	mu      sync.Mutex
	conn    *pgx.Conn
	holders map[int64]func(lost error) // a session may take its own lock again, so we must not ask
}

func (l *advisoryLocks) tryLock(ctx context.Context, name string, lost func(error)) (func(), error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := lockKey(name)
	if l.holders[key] != nil {
		return nil, ErrLocked
	}
	if err := l.connect(ctx); err != nil {
		return nil, err
	}
	if locked, err := l.ask(`SELECT pg_try_advisory_lock($1)`, key); err != nil {
		return nil, err
	} else if !locked {
		return nil, ErrLocked
	}
	l.holders[key] = lost
	session := l.conn
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.conn == session {
			delete(l.holders, key)
			_, _ = l.ask(`SELECT pg_advisory_unlock($1)`, key) // a failure ends the session, and so the lock
		}
	}, nil
}

func (l *advisoryLocks) connect(ctx context.Context) error {
	if l.conn != nil {
		return nil
	}
	conn, err := pgx.ConnectConfig(ctx, l.config)
	if err != nil {
		return err
	}
	l.conn, l.holders = conn, map[int64]func(error){}
	// The server frees the locks of a process that froze or was cut off, well
	// after keepAlive would have told their holders.
	if _, err := l.ask(`SELECT set_config('idle_session_timeout', '20s', false) <> ''`); err != nil {
		return err
	}
	go l.keepAlive(conn)
	return nil
}

// ask ignores its caller's context, as cancelling would cost everyone their locks.
func (l *advisoryLocks) ask(statement string, args ...any) (answer bool, err error) {
	ctx, stop := context.WithTimeout(context.Background(), answerTimeout)
	defer stop()
	if err = l.conn.QueryRow(ctx, statement, args...).Scan(&answer); err != nil {
		l.noteSilence(err)
		l.drop()
	}
	return answer, err
}

func (l *advisoryLocks) keepAlive(session *pgx.Conn) {
	for alive := true; alive; {
		time.Sleep(pingInterval)
		l.mu.Lock()
		if alive = l.conn == session; alive {
			alive, _ = l.ask(`SELECT true`) // the holders hear of a failure
		}
		l.mu.Unlock()
	}
}

// watchOver brings a lost session back while the pool has a connection that could hang.
func (l *advisoryLocks) watchOver(ctx context.Context, pool *sql.DB) {
	for sleep.For(ctx, pingInterval) {
		if pool.Stats().OpenConnections > 0 {
			l.mu.Lock()
			l.noteSilence(l.connect(ctx))
			l.mu.Unlock()
		}
	}
}

func (l *advisoryLocks) noteSilence(err error) {
	if errors.Is(err, context.DeadlineExceeded) {
		l.onSilence()
	}
}

func (l *advisoryLocks) drop() {
	for _, lost := range l.holders {
		lost(ErrLockLost)
	}
	ctx, stop := context.WithTimeout(context.Background(), answerTimeout)
	defer stop()
	_ = l.conn.Close(ctx) // it is usually broken already
	l.conn, l.holders = nil, nil
}

func (l *advisoryLocks) disconnect() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		l.drop()
	}
}
