package store_test

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
	"duduclaw.dev/duduclaw/schema/home"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func seedAccount() oauth.Account { return oauth.Account{Agent: "nova", Server: "tracker"} }

func seedEvent(id string) store.Event {
	return store.Event{ID: id, Agent: "nova", Suspicious: true, ReceivedAt: time.Now(), Data: []byte(`{"n":12345678901234567890}`)}
}

// seed puts rows in every table, through the store's own methods.
func seed(t *testing.T, s *store.Store, h *home.Home) {
	ctx, far := t.Context(), time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	leases, _, err := s.Attend(ctx, store.Subscriber{Replica: "a", Declares: map[string]store.Subscription{"digest": {Agent: "nova", Name: "incidents"}}})
	noError(t, err)
	arrival := &store.Arrival{SubscriptionID: leases[0].ID, Cursor: []byte(`"cursor"`), Events: []store.Event{seedEvent("first"), seedEvent("second")}}
	audit := h.AuditLog()
	defer audit.Close()
	must(s.AddApproval(ctx, store.Approval{ID: "held", Held: true, Status: store.ApprovalPending, Arguments: []byte(`{"a":1}`), ExpiresAt: far}))
	must(s.AddMemory(ctx, "nova", "The launch is in 東京.", []string{"plans"}))
	must(s.AddTask(ctx, store.Task{Title: "Ship it"}))
	wake := store.Work{Source: "responsibility/nova/daily", Action: store.ActionWake, Status: store.WorkQueued}
	standing := must(s.Standing(ctx, wake.Source))
	noError(t, errors.Join(
		s.StoreArrivals(ctx, []*store.Arrival{arrival}, nil),
		s.WritePage(ctx, "empty.md", "", "nova"),
		s.SaveSignIn(ctx, seedAccount(), &oauth.SignIn{Tokens: oauth.Tokens{Access: "access", Refresh: "refresh"}}),
		s.SavePendingLogin(ctx, &oauth.PendingLogin{ID: "login", Account: seedAccount(), Started: time.Now()}),
		s.SaveConditions(ctx, []reconcile.Condition{{Kind: "sign-in", Key: "nova/tracker", State: reconcile.Ready}}),
		s.KeepOriginals(ctx, "nova", map[string]string{"marker": "original"}, far),
		s.WakeOnSchedule(ctx, wake, standing.WokenAt),
		s.AddPass(ctx, "token", store.Pass{Kind: store.PassSession, Expires: far}),
		s.SaveInstallRequest(ctx, store.InstallRequest{ID: "request", CreatedAt: far}),
		audit.Record(home.AuditRecord{Event: "seeded"}),
		s.CopyAudit(ctx, "a", "host"),
	))
}

// checkSeeded reads what seed wrote, and writes on from there.
func checkSeeded(t *testing.T, s *store.Store) {
	t.Helper()
	ctx := t.Context()
	subscription := must(s.Subscriptions(ctx, "nova"))[0]
	arrival := &store.Arrival{SubscriptionID: subscription.ID, Events: []store.Event{seedEvent("second"), seedEvent("third")}}
	noError(t, s.StoreArrivals(ctx, []*store.Arrival{arrival}, nil))
	events, approval := must(s.Events(ctx, store.EventFilter{})), must(s.Approval(ctx, "held"))
	original, _, err := s.Original(ctx, "nova", "marker")
	noError(t, err)
	got := fmt.Sprintln(string(subscription.Cursor), len(events), events[len(events)-1].ID, events[0].Suspicious, events[0].Data, approval.Held, approval.Arguments, original,
		must(s.SignIn(ctx, seedAccount(), nil)).Tokens.Refresh, len(must(s.SearchMemories(ctx, "nova", "東京", nil, 5))), must(s.CountWork(ctx, store.WorkQueued, "")))
	if want := `"cursor" 3 third true {"n":12345678901234567890} true {"a":1} original refresh 1 1` + "\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

// withFixtureKey gives a home the identity that seals the fixtures, and nothing else.
func withFixtureKey(t *testing.T, h *home.Home) *home.Home {
	noError(t, home.WriteFile(h.IdentityPath(), must(os.ReadFile("testdata/fixtures.key"))))
	return h
}

// migrationsDigest covers the migrations up to a version, and says which the newest is.
func migrationsDigest(version int) (digest string, newest int) {
	sum := sha256.New()
	for _, file := range must(filepath.Glob("migrations/*.sql")) {
		if newest = must(strconv.Atoi(filepath.Base(file)[:4])); newest <= version {
			sum.Write(bytes.ReplaceAll(must(os.ReadFile(file)), []byte("\r"), nil))
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), newest
}

// TestEachKeptVersionMigrates starts from each version's state.db in testdata.
// A new migration fails it until NEW_FIXTURE=1 has added that version's.
func TestEachKeptVersionMigrates(t *testing.T) {
	_, newest := migrationsDigest(0)
	path := fmt.Sprintf("testdata/%04d.db.gz", newest)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && os.Getenv("NEW_FIXTURE") != "" {
		writeFixture(t, path, newest)
	} else if err != nil {
		t.Fatalf("version %d has no fixture; have seed fill its tables, and run this test with NEW_FIXTURE=1", newest)
	}
	for _, path := range must(filepath.Glob("testdata/*.db.gz")) {
		version := must(strconv.Atoi(filepath.Base(path)[:4]))
		fixture := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))
		if digest, _ := migrationsDigest(version); fixture.Comment != digest {
			t.Fatalf("a migration has changed since %s was made; put the change in a new one", path)
		}
		database := must(io.ReadAll(fixture))
		t.Run(fmt.Sprint("store of version ", version), func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, db storetest.Database) {
				noError(t, home.WriteFile(withFixtureKey(t, db.Home).StatePath(), database))
				if db.URL != "" {
					noError(t, store.RestoreToPostgres(t.Context(), db.URL, db.Home.StatePath(), int64(version)))
				}
				checkSeeded(t, db.Open())
			})
		})
		t.Run(fmt.Sprint("export of version ", version), func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, db storetest.Database) {
				export, s := must(withFixtureKey(t, db.Home).Seal(database)), db.Open()
				must(s.Import(t.Context(), bytes.NewReader(export)))
				checkSeeded(t, s)
			})
		})
	}
}

func writeFixture(t *testing.T, path string, version int) {
	h := withFixtureKey(t, must(home.Locate(t.TempDir())))
	s := store.At(h, "")
	seed(t, s, h)
	noError(t, s.Close())
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	w.Comment, _ = migrationsDigest(version)
	must(w.Write(must(os.ReadFile(h.StatePath()))))
	noError(t, errors.Join(w.Close(), os.WriteFile(path, packed.Bytes(), 0o644)))
}

func TestExportMovesEveryTableEitherWay(t *testing.T) {
	storetest.Each(t, func(t *testing.T, from storetest.Database) {
		ctx, source := t.Context(), from.Open()
		seed(t, source, withFixtureKey(t, from.Home))
		for range 300 { // more than a batch
			must(source.AddTask(ctx, store.Task{Title: "More"}))
		}
		counts := must(source.RowCounts(ctx))
		for table, rows := range counts {
			if rows == 0 {
				t.Errorf("seed leaves %s empty", table)
			}
		}
		var export bytes.Buffer
		must(source.Export(ctx, &export))
		if strings.Contains(export.String(), "Ship it") {
			t.Error("the export is not sealed")
		}
		storetest.Each(t, func(t *testing.T, to storetest.Database) {
			withFixtureKey(t, to.Home)
			target := to.Open()
			importing := func(export []byte) string {
				_, err := target.Import(ctx, bytes.NewReader(export))
				return fmt.Sprint(err, must(target.RowCounts(ctx)))
			}
			// The table of passes comes late, so most of the import has to be undone.
			noError(t, target.AddPass(ctx, "ours", store.Pass{}))
			before := fmt.Sprint(must(target.RowCounts(ctx)))
			for want, export := range map[string][]byte{"already holds": export.Bytes(), "is damaged": export.Bytes()[:export.Len()-1]} {
				if got := importing(export); !strings.Contains(got, want) || !strings.HasSuffix(got, before) {
					t.Errorf("got %s, want %q and %s", got, want, before)
				}
			}
			noError(t, target.SpendPass(ctx, "ours"))
			if got, want := importing(export.Bytes()), fmt.Sprint(nil, counts); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
			checkSeeded(t, target)
		})
	})
}
