package ops

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

func TestUndeclaredSignInIsKeptForADay(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, st := t.Context(), db.Open()
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		account, audit := oauth.Account{Agent: "nova", Server: "up"}, db.Home.AuditLog()
		defer audit.Close()
		keeper := NewSignInKeeper(&bridge.Opener{Home: db.Home, Log: slog.New(slog.DiscardHandler), Audit: audit, SignIns: st}, st)
		must(st.SaveSignIn(ctx, account, &oauth.SignIn{Tokens: oauth.Tokens{Access: "token"}}))
		pass := func(applied home.Applied, removedFor time.Duration) (store.SignInEntry, error) {
			if removedFor > 0 {
				must(st.SetSignInRemoved(ctx, account, time.Now().Add(-removedFor)))
			}
			keeper.Declare(&applied)
			_, _ = keeper.reconcile(ctx, account.String()) // a declared pass goes on to miss the agent's files
			return st.SignInEntry(ctx, account)
		}

		if entry, err := pass(home.Applied{}, 0); err != nil || entry.Removed.IsZero() {
			t.Fatalf("after the removal: %+v, %v", entry, err)
		}
		declared := schema.Config{
			Servers: map[string]schema.Server{"up": {Auth: schema.Auth{OAuth: &schema.OAuth{}}}},
			Agents:  map[string]schema.Agent{"nova": {Servers: map[string]schema.Grant{"up": {}}}},
		}
		if entry, err := pass(home.Applied{Config: declared}, 0); err != nil || !entry.Removed.IsZero() {
			t.Fatalf("after undoing it: %+v, %v", entry, err)
		}
		_, err := pass(home.Applied{}, 23*time.Hour)
		must(err)
		_, err = pass(home.Applied{Selection: home.Selection{AgentGlobs: []string{"vega"}}}, 25*time.Hour)
		must(err)
		if _, err := pass(home.Applied{}, 25*time.Hour); !errors.Is(err, store.ErrNotFound) {
			t.Fatalf("after a day: %v", err)
		}
	})
}
