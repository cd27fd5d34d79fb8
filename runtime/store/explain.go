package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// explain turns a failure to reach the database into ErrUnavailable, with a
// reason that holds no part of the URL. Other errors pass, SQLite's with their fix.
func explain(err error) error {
	if err == nil || errors.Is(err, ErrUnavailable) || errors.Is(err, context.Canceled) {
		return err
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[*net.OpError](err)
	var state string
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		state = refusal.Code
	}
	var reason string
	switch {
	case strings.HasPrefix(state, "28"):
		reason = "PostgreSQL refused the user or password; check store.postgres"
	case state == "3D000":
		reason = "the database that store.postgres names does not exist; create it"
	case strings.HasPrefix(state, "57P"), connecting && state != "":
		reason = "PostgreSQL is not taking connections (SQLSTATE " + state + ")"
	case connecting:
		reason = "cannot connect to PostgreSQL; check that it runs, and the host, port and sslmode in store.postgres"
	case network, errors.Is(err, driver.ErrBadConn), errors.Is(err, pgconn.ErrConnClosed), errors.Is(err, io.ErrUnexpectedEOF):
		reason = "the connection to PostgreSQL was lost"
	default:
		return explainSQLite(err)
	}
	return fmt.Errorf("%w: %s", ErrUnavailable, reason)
}

func explainSQLite(err error) error {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		switch failure.Code() & 0xff { // the rest is detail
		case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
			return errDamaged
		case sqlite3.SQLITE_FULL:
			return errors.New("the disk that holds the home is full; free some space")
		case sqlite3.SQLITE_IOERR: // which a full disk gives too, for the journal's index
			return fmt.Errorf("%w; free some space if the disk that holds the home is full, or else check that disk", err)
		case sqlite3.SQLITE_BUSY:
			return errors.New("another process keeps the home's state.db locked; wait for it, or end it, and try again")
		case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY:
			return errors.New("the home's state.db cannot be opened for writing; check that the home is yours and writable, and the limit on open files")
		}
	}
	return err
}
