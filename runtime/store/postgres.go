package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"duduclaw.dev/duduclaw/schema/home"
)

const (
	answerTimeout = 5 * time.Second // for connecting, and for a statement that does no work
	pingInterval  = 2 * time.Second
)

var errBadURL = errors.New("store.postgres is not a PostgreSQL URL; write it like postgres://USER:PASSWORD@HOST/DATABASE")

type postgresEngine struct {
	pool         *sql.DB
	stopWatching context.CancelFunc
	*advisoryLocks
}

func openPostgres(ctx context.Context, h *home.Home, url string) (*database, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, errBadURL // the parser's message quotes the URL
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, answerTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "duduclaw")
	pooled, sockets := *config, &sockets{dial: config.DialFunc}
	pooled.DialFunc = sockets.open
	pool := stdlib.OpenDB(pooled, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		// A host that vanishes in a transaction must not keep its locks from the others.
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '10s'`)
		return err
	}))
	limitPool(pool)
	locks := &advisoryLocks{config: config, onSilence: sockets.closeAll}
	watching, stopWatching := context.WithCancel(context.Background())
	go locks.watchOver(watching, pool)
	db := &database{DB: pool, engine: &postgresEngine{pool, stopWatching, locks}, postgres: true}
	return db.prepare(ctx, func(ctx context.Context) error {
		if err := db.migrate(ctx, newest); err != nil {
			return err
		}
		return db.checkIdentity(ctx, h)
	})
}

// checkIdentity keeps out a host that would seal what the others cannot open. The first host sets the key.
func (db *database) checkIdentity(ctx context.Context, h *home.Home) error {
	identity, err := h.EnsureIdentity()
	if err != nil {
		return err
	}
	ours := identity.Recipient().String()
	theirs, err := queryOne(ctx, db, column[string], `SELECT public_key FROM sealing_identity`)
	if errors.Is(err, ErrNotFound) {
		_, err = db.ExecContext(ctx, `INSERT INTO sealing_identity VALUES ($1)`, ours)
	} else if err == nil && theirs != ours {
		err = fmt.Errorf("%w, whose public key is %s; start from an empty home with a copy of that file in it", ErrOtherIdentity, theirs)
	}
	return err
}

func (e *postgresEngine) awaitTurn(context.Context) (func(), error) { return func() {}, nil }

func (e *postgresEngine) held(ctx context.Context, name string) (held bool, err error) {
	err = e.pool.QueryRowContext(ctx, `SELECT NOT pg_try_advisory_xact_lock_shared($1)`, lockKey(name)).Scan(&held)
	return held, err
}

func (e *postgresEngine) notify(ctx context.Context, tx *Tx, topic Topic) error {
	_, err := tx.exec(ctx, `SELECT pg_notify('duduclaw', $1)`, topic)
	return err
}

func (e *postgresEngine) listen(ctx context.Context, changed func(Topic)) error {
	conn, err := pgx.ConnectConfig(ctx, e.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `LISTEN duduclaw`); err != nil {
		return err
	}
	changed(everyTopic)
	for {
		waiting, stop := context.WithTimeout(ctx, answerTimeout)
		notification, err := conn.WaitForNotification(waiting)
		stop()
		if err == nil {
			changed(Topic(notification.Payload))
		} else if err := ping(ctx, conn); err != nil { // silence may be a dead network
			e.noteSilence(err)
			return err
		}
	}
}

func ping(ctx context.Context, conn *pgx.Conn) error {
	ctx, stop := context.WithTimeout(ctx, answerTimeout)
	defer stop()
	return conn.Ping(ctx)
}

func (e *postgresEngine) close() error {
	e.stopWatching()
	e.disconnect()
	return e.pool.Close()
}
