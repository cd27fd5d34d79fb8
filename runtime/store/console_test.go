package store_test

import (
	"errors"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
)

func TestAPassOfOneReplicaIsSpentOnceByAny(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, first, second := t.Context(), db.Open(), db.Open()
		err := first.AddPass(ctx, "token", store.Pass{Kind: store.PassLink, Operator: "ops", Expires: time.Now().Add(time.Hour)})
		pass, errRead := second.Pass(ctx, store.PassLink, "token")
		if err := errors.Join(err, errRead, second.EndSessionsOf(ctx, "other"), second.SpendPass(ctx, "token")); err != nil || pass.Operator != "ops" {
			t.Fatalf("%+v, %v", pass, err)
		}
		if err := first.SpendPass(ctx, "token"); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("spent twice: %v", err)
		}
	})
}

func TestInstallRequestsAreSharedAndLapse(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, first, second := t.Context(), db.Open(), db.Open()
		request := store.InstallRequest{ID: "new", Requester: "key:a", Status: store.ApprovalPending, Choices: []byte("{}"), CreatedAt: time.Now()}
		old := store.InstallRequest{ID: "old", Requester: "key:a", Status: store.ApprovalPending, CreatedAt: time.Now().AddDate(0, 0, -31)}
		err := first.SaveInstallRequest(ctx, request)
		request.Manager = "key:b"
		err = errors.Join(err, second.SaveInstallRequest(ctx, request), second.SaveInstallRequest(ctx, old))
		open, errList := first.InstallRequests(ctx, store.InstallRequest{Requester: "key:a", Status: store.ApprovalPending})
		if err := errors.Join(err, errList); err != nil || len(open) != 1 || open[0].Manager != "key:b" || string(open[0].Choices) != "{}" {
			t.Errorf("%+v, %v", open, err)
		}
	})
}
