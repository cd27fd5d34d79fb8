package approval_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/gate"
	"duduclaw.dev/duduclaw/runtime/approval"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

const arguments = `{"token":"hush-hush"}`

func newBroker(t *testing.T, db storetest.Database) *approval.Broker {
	log := db.Home.AuditLog()
	t.Cleanup(func() { log.Close() })
	return &approval.Broker{Home: db.Home, Store: db.Open(), Audit: log, Log: slog.New(slog.DiscardHandler)}
}

// holdCall returns once the call is pending.
func holdCall(ctx context.Context, t *testing.T, b *approval.Broker) <-chan gate.Answer {
	answers := make(chan gate.Answer, 1)
	changes := b.Store.Watch(t.Context(), store.TopicApprovals)
	go func() {
		answer, _ := b.Await(ctx, gate.ApprovalRequest{
			ID: "a1", Agent: "nova", Server: "github", Tool: "merge", Arguments: []byte(arguments), Expires: time.Now().Add(time.Minute),
		})
		answers <- answer
	}()
	for range changes {
		if _, err := b.Get(t.Context(), "a1"); !errors.Is(err, store.ErrNotFound) {
			break
		}
	}
	return answers
}

func TestADecisionElsewhereReleasesTheCallOnce(t *testing.T) {
	for approve, want := range map[bool]gate.Outcome{true: gate.Approved, false: gate.Denied} {
		storetest.Each(t, func(t *testing.T, db storetest.Database) {
			ctx, operator := t.Context(), newBroker(t, db)
			answers := holdCall(ctx, t, newBroker(t, db))
			if all, err := operator.List(ctx, store.ApprovalFilter{Status: store.ApprovalPending}); len(all) != 1 || string(all[0].Arguments) != arguments {
				t.Fatalf("listed %+v, %v", all, err)
			}
			if journal, _ := os.ReadFile(db.Home.StatePath() + "-wal"); bytes.Contains(journal, []byte("hush-hush")) {
				t.Error("the arguments are stored in clear")
			}
			if ended, err := operator.Decide(ctx, "a1", approve, "ops"); err != nil || ended.Arguments != nil {
				t.Fatalf("decided %+v, %v", ended, err)
			}
			if answer := <-answers; answer != (gate.Answer{Outcome: want, By: "ops"}) {
				t.Errorf("answer = %+v", answer)
			}
			if _, err := operator.Decide(ctx, "a1", true, "other"); !errors.Is(err, approval.ErrNotPending) {
				t.Errorf("a second decision gave %v", err)
			}
			if log, _ := os.ReadFile(db.Home.AuditPath()); bytes.Count(log, []byte("\n")) != 1 || !bytes.Contains(log, []byte(`"actor":"ops"`)) {
				t.Errorf("audit: %s", log)
			}
		})
	}
}

func TestWhatHasLapsedCannotBeApproved(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, b := t.Context(), newBroker(t, db)
		waiting, cancel := context.WithCancel(ctx)
		answers := holdCall(waiting, t, b)
		cancel()
		<-answers
		if answer, err := b.Await(ctx, gate.ApprovalRequest{ID: "late", Expires: time.Now().Add(50 * time.Millisecond)}); answer.Outcome != gate.Expired {
			t.Errorf("got %+v, %v", answer, err)
		}
		// What a killed process leaves: a held request, and no lock.
		if err := errors.Join(
			b.Submit(ctx, store.Approval{ID: "orphan", Held: true, ExpiresAt: time.Now().Add(time.Hour)}),
			b.Submit(ctx, store.Approval{ID: "durable", ExpiresAt: time.Now().Add(time.Hour)}),
		); err != nil {
			t.Fatal(err)
		}
		for _, id := range []string{"a1", "late", "orphan"} {
			if _, err := b.Decide(ctx, id, true, "ops"); !errors.Is(err, approval.ErrNotPending) {
				t.Errorf("%s gave %v", id, err)
			}
		}
		if all, err := b.List(ctx, store.ApprovalFilter{Status: store.ApprovalPending}); len(all) != 1 || all[0].ID != "durable" {
			t.Errorf("pending: %+v, %v", all, err)
		}
	})
}

func TestAnnouncementHoldsNoArguments(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		bodies := make(chan string, 1)
		hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			bodies <- string(body)
		}))
		defer hook.Close()
		data, err := home.Encode(home.Applied{Version: 1, Config: schema.Config{
			Agents:   map[string]schema.Agent{"nova": {ApprovalChannel: "oncall"}},
			Channels: map[string]schema.Channel{"oncall": {Webhook: schema.Value{Text: hook.URL}}},
		}})
		if err := errors.Join(err, home.WriteFile(db.Home.AppliedPath(), data)); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		answers := holdCall(ctx, t, newBroker(t, db))
		if body := <-bodies; !strings.Contains(body, "a1") || !strings.Contains(body, "github.merge") || strings.Contains(body, "hush") {
			t.Errorf("announced %s", body)
		}
		cancel()
		<-answers
	})
}

func TestClockJumpEndsAHeldCallAndApprovesNothing(t *testing.T) {
	for _, jump := range []time.Duration{time.Hour, -time.Hour} {
		storetest.Each(t, func(t *testing.T, db storetest.Database) {
			ctx, b := t.Context(), newBroker(t, db)
			answers := holdCall(ctx, t, b)
			if err := b.Store.Transact(ctx, func(tx *store.Tx) error {
				_, err := tx.Exec(`UPDATE approvals SET created_at = created_at - $1, expires_at = expires_at - $1`, jump.Microseconds())
				return err
			}); err != nil {
				t.Fatal(err)
			}
			if _, err := b.Decide(ctx, "a1", true, "ops"); !errors.Is(err, approval.ErrNotPending) {
				t.Errorf("after a jump of %v, approving gave %v", jump, err)
			}
			if answer := <-answers; answer.Outcome != gate.Expired {
				t.Errorf("after a jump of %v, the call got %+v", jump, answer)
			}
		})
	}
}
