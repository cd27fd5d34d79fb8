package events

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

func TestDeliveryIsPutOffUntilItCanBeStored(t *testing.T) {
	d := newDriver(t)
	d.manager.Follow(&home.Applied{})
	d.link = linkTo(nil)
	var sub store.Subscription
	if err := d.prepareCallback(t.Context(), &sub); err != nil {
		t.Fatal(err)
	}
	want := func(when, body string, status int) {
		t.Helper()
		signer, _ := webhooks.NewWebhook(secretsOf(&sub)[0].Secret)
		now := time.Now()
		signature, _ := signer.Sign(when, now, []byte(body))
		request, answer := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
		request.SetPathValue("id", d.id)
		request.Header = http.Header{
			"Webhook-Id": {when}, "Webhook-Timestamp": {fmt.Sprint(now.Unix())}, "Webhook-Signature": {signature}, "X-Mcp-Subscription-Id": {"theirs"},
		}
		if d.manager.ServeHTTP(answer, request); answer.Code != status {
			t.Errorf("%s: status %d, want %d", when, answer.Code, status)
		}
	}
	const event = `{"eventId":"1","name":"e"}`
	want("the challenge", `{"type":"verification","challenge":"c"}`, http.StatusOK)
	want("before the id is known", event, http.StatusServiceUnavailable)

	// As another replica would, behind this one's back.
	if _, err := d.manager.Store.UpdateSubscription(t.Context(), d.id, func(sub *store.Subscription) error {
		return recordGrant(sub, []byte(`{"id":"theirs"}`), "")
	}); err != nil {
		t.Fatal(err)
	}
	want("once it is known", event, http.StatusOK)
	d.manager.Store.Close()
	want("while the store is away", event, http.StatusServiceUnavailable)
}
