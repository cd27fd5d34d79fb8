package cli_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/reconcile"
)

func openWebhook(t *testing.T, options eventserver.Options, more string) (*eventserver.Scene, eventserver.Hook) {
	options.Modes = append(options.Modes, "webhook")
	s := newEventsScene(t, options)
	s.More = more
	s.Declare("")
	startServe(s.Rig)
	awaitSubscription(s, reconcile.Ready, "by webhook")
	return s, s.Hooks()[0]
}

func webhookEvent(id string) string {
	return fmt.Sprintf(`{"eventId":%q,"name":%q,"data":{}}`, id, eventserver.Event)
}

func wantWebhookAnswer(t *testing.T, what string, request *http.Request, want int) {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
	if response.Body.Close(); response.StatusCode != want {
		t.Errorf("%s: status %d, want %d", what, response.StatusCode, want)
	}
}

func TestWebhookAnswers(t *testing.T) {
	s, hook := openWebhook(t, eventserver.Options{}, "")
	unknown, otherSecret, otherID, now := hook, hook, hook, time.Now()
	unknown.URL += "x"
	otherSecret.Secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX"
	otherID.ID = "sub_other"
	for _, c := range []struct {
		what    string
		request *http.Request
		want    int
	}{
		{"an event", hook.Delivery("m1", now, webhookEvent("a")), 200},
		{"its webhook-id again", hook.Delivery("m1", now, webhookEvent("b")), 200},
		{"its eventId again", hook.Delivery("m2", now, webhookEvent("a")), 200},
		{"an unknown callback", unknown.Delivery("m3", now, webhookEvent("c")), 404},
		{"over 256 KiB", hook.Delivery("m4", now, webhookEvent("d")+strings.Repeat(" ", 256<<10)), 413},
		{"another secret", otherSecret.Delivery("m5", now, webhookEvent("e")), 401},
		{"too old", hook.Delivery("m6", now.Add(-6*time.Minute), webhookEvent("f")), 401},
		{"too new", hook.Delivery("m7", now.Add(7*time.Minute), webhookEvent("g")), 401},
		{"another subscription", otherID.Delivery("m8", now, webhookEvent("h")), 401},
		{"another event", hook.Delivery("m9", now, `{"eventId":"i","name":"other","data":{}}`), 410},
		{"no event", hook.Delivery("m10", now, `{`), 400},
		{"a new kind of control", hook.Delivery("m11", now, `{"type":"novel"}`), 200},
		{"the end", hook.Delivery("m12", now, `{"type":"terminated","error":{"code":-32012,"message":"revoked"}}`), 200},
		{"after the end", hook.Delivery("m13", now, webhookEvent("j")), 410},
	} {
		wantWebhookAnswer(t, c.what, c.request, c.want)
	}
	if stored := s.AwaitEvents(1); stored[0].ID != "a" {
		t.Errorf("stored %+v", stored)
	}
	awaitSubscription(s, reconcile.Stalled, "revoked")
	awaitEventAudit(s, "mcp_event_delivery_rejected", "bad_signature")
	if subscribe := s.Requests("events/subscribe"); len(subscribe) != 1 || subscribe[0].Params.TTLMs != 24*3600*1000 {
		t.Errorf("events/subscribe: %+v", subscribe)
	}
	s.Check(filepath.WalkDir(s.Home, func(path string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(strings.TrimPrefix(hook.Secret, "whsec_"))) {
			t.Errorf("%s holds the signing secret in clear", path)
		}
		return err
	}))
}

func TestWebhookRateCountsOnlySignedDeliveries(t *testing.T) {
	_, hook := openWebhook(t, eventserver.Options{}, "gateway: webhook_rate: 3") // the challenge was one
	unsigned := hook
	unsigned.Secret = "whsec_AAAA"
	for i, want := range []int{200, 200, 429} {
		wantWebhookAnswer(t, "unsigned", unsigned.Delivery("u", time.Now(), webhookEvent("u")), 401)
		wantWebhookAnswer(t, "signed", hook.Delivery(fmt.Sprint(i), time.Now(), webhookEvent(fmt.Sprint(i))), want)
	}
}

func TestWebhookNeedsTheServersSignatureWhereItPublishesKeys(t *testing.T) {
	_, hook := openWebhook(t, eventserver.Options{SigningKey: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}, "")
	wantWebhookAnswer(t, "its key", hook.Delivery("m1", time.Now(), webhookEvent("a")), 200)
	hook.SigningKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	wantWebhookAnswer(t, "another key", hook.Delivery("m2", time.Now(), webhookEvent("b")), 401)
	hook.SigningKey = nil
	wantWebhookAnswer(t, "no key", hook.Delivery("m3", time.Now(), webhookEvent("c")), 401)
}

func TestWebhookIsRefreshedAheadOfAShortGrant(t *testing.T) {
	s, _ := openWebhook(t, eventserver.Options{Grant: time.Second}, "")
	rig.Eventually(t, "it has been refreshed twice", func() bool { return len(s.Requests("events/subscribe")) > 2 })
	var live []ops.LiveSubscription
	if s.JSON(&live, "events", "subscriptions"); !live[0].DeliveryStatus.Active || live[0].DeliveryStatus.LastError != "" {
		t.Errorf("delivery status: %+v", live[0].DeliveryStatus)
	}
}

func TestWebhookResubscribesAfterAnEndThatIsNoBan(t *testing.T) {
	s, hook := openWebhook(t, eventserver.Options{}, "")
	wantWebhookAnswer(t, "the end", hook.Delivery("m1", time.Now(), `{"type":"terminated","error":{"code":-32023,"message":"lost"}}`), 200)
	rig.Eventually(t, "it subscribes again", func() bool { return len(s.Requests("events/subscribe")) == 2 })
	s.Emit(`{}`)
	s.AwaitEvents(1)
}

func TestWebhookGapIsFlaggedAndPolledOnce(t *testing.T) {
	s, hook := openWebhook(t, eventserver.Options{Modes: []string{"poll"}}, "")
	id := s.Skip(`{}`)
	for range 2 {
		wantWebhookAnswer(t, "a gap", hook.Delivery("msg_gap_1", time.Now(), `{"type":"gap","cursor":"9"}`), 200)
	}
	if stored := s.AwaitEvents(1); stored[0].ID != id {
		t.Errorf("stored %+v", stored)
	}
	var live []ops.LiveSubscription
	if s.JSON(&live, "events", "subscriptions"); live[0].Gaps != 1 || len(s.Requests("events/poll")) != 1 {
		t.Errorf("%d gaps, %d polls", live[0].Gaps, len(s.Requests("events/poll")))
	}
}

func TestWebhookIsRotatedReplacedAndRemoved(t *testing.T) {
	s, old := openWebhook(t, eventserver.Options{}, "")
	s.Run("events", "rotate", "nova/incidents")
	rig.Eventually(t, "the server has a new secret", func() bool { return s.Hooks()[0].Secret != old.Secret })
	wantWebhookAnswer(t, "the old secret", old.Delivery("m1", time.Now(), webhookEvent("a")), 200)
	wantWebhookAnswer(t, "the new secret", s.Hooks()[0].Delivery("m2", time.Now(), webhookEvent("b")), 200)
	awaitEventAudit(s, "mcp_event_subscription_rotated")

	s.Declare(`arguments: severity: "P2"`)
	rig.Eventually(t, "it is replaced", func() bool { hooks := s.Hooks(); return len(hooks) == 1 && hooks[0].URL != old.URL })
	wantWebhookAnswer(t, "the old callback", old.Delivery("m3", time.Now(), webhookEvent("c")), 404)
	awaitSubscription(s, reconcile.Ready, "by webhook")

	s.SetConfig(`servers: team: preset: "toolbox", agents: nova: servers: team: {}`) // its server goes too
	rig.Eventually(t, "it is removed", func() bool { return len(s.Hooks()) == 0 })
	awaitEventAudit(s, "mcp_event_subscription_revoked")
	awaitStatus(s.Rig, "its condition is gone", func(status ops.Status) bool { return len(status.Conditions) == 0 })
}

func TestWebhookThatTheServerCannotReachSaysSo(t *testing.T) {
	s := newEventsScene(t, eventserver.Options{Modes: []string{"webhook"}})
	nowhere := httptest.NewServer(http.NotFoundHandler())
	defer nowhere.Close()
	s.PublicURL = nowhere.URL
	s.Declare("")
	startServe(s.Rig)
	awaitSubscription(s, reconcile.Stalled, "challenge failed")
	awaitEventAudit(s, "mcp_event_subscription_refresh_failed")
}
