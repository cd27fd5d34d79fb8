package ops

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/reconcile"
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
			if removedFor != 0 {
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
		if entry, err := pass(home.Applied{}, -400*24*time.Hour); err != nil || entry.Removed.After(time.Now()) {
			t.Fatalf("after the clock was set back: %+v, %v", entry, err)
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

// A timer stands still while the machine sleeps, which to us looks like a clock that jumps ahead.
func TestKeepersAlarmsGoByTheWallClock(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		st, log, passes := db.Open(), slog.New(slog.DiscardHandler), make(chan string, 1)
		keeper := NewSignInKeeper(&bridge.Opener{Log: log}, st)
		keeper.loop = reconcile.New(reconcile.Options{Kind: SignInKind, Ledger: st, Log: log, Reconcile: func(_ context.Context, key string) (reconcile.Result, error) {
			passes <- key
			return reconcile.Result{}, nil
		}})
		due, later := oauth.Account{Agent: "nova", Server: "up"}, oauth.Account{Agent: "vega", Server: "up"}
		keeper.setAlarm(due, time.Now().Add(time.Hour))
		keeper.setAlarm(later, time.Now().Add(3*time.Hour))
		for account, alarm := range keeper.alarms {
			if alarm != alarm.Round(0) {
				t.Fatal("an alarm has a reading of the monotonic clock")
			}
			keeper.alarms[account] = alarm.Add(-2 * time.Hour)
		}
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		go func() {
			defer close(passes)
			_ = keeper.Run(ctx) // the passes tell
		}()
		var woken []string
		for key := range passes {
			woken = append(woken, key)
			stop()
		}
		if len(woken) != 1 || woken[0] != due.String() || len(keeper.alarms) != 1 {
			t.Errorf("woke %v, and left %v", woken, keeper.alarms)
		}
	})
}
