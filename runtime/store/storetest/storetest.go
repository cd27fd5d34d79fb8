// Package storetest runs a test against each kind of database.
package storetest

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

// EnvPostgres holds the URL of a PostgreSQL server on which tests may create databases.
const EnvPostgres = "DUDUCLAW_TEST_POSTGRES"

// A Database is an empty database that ends with its test.
type Database struct {
	Home *home.Home
	URL  string // "" for SQLite

	t *testing.T
}

// Open returns a Store of its own, as another process would have.
func (d Database) Open() *store.Store {
	s := store.At(d.Home, d.URL)
	d.t.Cleanup(func() { check(d.t, s.Close()) })
	return s
}

// Each runs test on SQLite and, if EnvPostgres is set, on PostgreSQL.
func Each(t *testing.T, test func(t *testing.T, db Database)) {
	t.Run("sqlite", func(t *testing.T) { test(t, Database{Home: newHome(t), t: t}) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Postgres creates a database, or skips the test if EnvPostgres is not set.
func Postgres(t *testing.T) Database {
	server := os.Getenv(EnvPostgres)
	if server == "" {
		t.Skip(EnvPostgres + " is not set")
	}
	location, err := url.Parse(server)
	check(t, err)
	admin, err := sql.Open("pgx", server)
	check(t, err)
	name := "duduclaw_test_" + strings.ToLower(rand.Text())
	_, err = admin.Exec("CREATE DATABASE " + name)
	check(t, err)
	t.Cleanup(func() {
		defer admin.Close()
		_, err := admin.Exec("DROP DATABASE " + name + " WITH (FORCE)")
		check(t, err)
	})
	location.Path = "/" + name
	return Database{Home: newHome(t), URL: location.String(), t: t}
}

func newHome(t *testing.T) *home.Home {
	h, err := home.Locate(t.TempDir())
	check(t, err)
	return h
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
