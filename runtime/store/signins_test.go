package store_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
)

func TestSignInIsOpenedOnlyWhenChangedAndOnlyByItsOwner(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, s := t.Context(), db.Open()
		nova, vega := oauth.Account{Agent: "nova", Server: "up"}, oauth.Account{Agent: "vega", Server: "up"}
		var known *oauth.SignIn
		for _, token := range []string{"first", "second"} {
			errSave := db.Open().SaveSignIn(ctx, nova, &oauth.SignIn{Tokens: oauth.Tokens{Access: token}})
			read, errRead := s.SignIn(ctx, nova, known)
			again, errAgain := s.SignIn(ctx, nova, read)
			if err := errors.Join(errSave, errRead, errAgain); err != nil || read.Tokens.Access != token || again != read {
				t.Fatal(read, again, err)
			}
			known = read
		}

		pool, _, _ := s.DB(ctx)
		if _, err := pool.ExecContext(ctx, `UPDATE sign_ins SET agent = 'vega'`); err != nil {
			t.Fatal(err)
		}
		if _, err := s.SignIn(ctx, vega, nil); err == nil || !strings.Contains(err.Error(), "duduclaw logout vega up") {
			t.Fatalf("another's sign-in: %v", err)
		}
	})
}

func TestPendingLoginIsSpentOnceByAnyProcess(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, s, other := t.Context(), db.Open(), db.Open()
		nova := oauth.Account{Agent: "nova", Server: "up"}
		for _, login := range []*oauth.PendingLogin{
			{ID: "abandoned", Started: time.Now().Add(-time.Hour)},
			{ID: "open", Verifier: "v", Started: time.Now()},
			{ID: "logged out", Account: nova, Started: time.Now()},
		} {
			if err := errors.Join(s.SavePendingLogin(ctx, login), s.DeleteSignIn(ctx, nova)); err != nil {
				t.Fatal(err)
			}
		}
		if login, err := other.PendingLogin(ctx, "open"); err != nil || login.Verifier != "v" {
			t.Fatal(login, err)
		}
		for i, id := range []string{"open", "open", "abandoned", "logged out"} {
			if spent, err := other.SpendPendingLogin(ctx, id); err != nil || spent != (i == 0) {
				t.Fatal(id, spent, err)
			}
		}
	})
}
