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

// deliver signs a body as a server would that knows the subscription as "theirs".
func deliver(d *driver, secret, messageID string, at time.Time, body string) (status int) {
	signer, _ := webhooks.NewWebhook(secret)
	signature, _ := signer.Sign(messageID, at, []byte(body))
	request, answer := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	request.SetPathValue("id", d.id)
	request.Header = http.Header{
		"Webhook-Id": {messageID}, "Webhook-Timestamp": {fmt.Sprint(at.Unix())}, "Webhook-Signature": {signature}, "X-Mcp-Subscription-Id": {"theirs"},
	}
	d.manager.ServeHTTP(answer, request)
	return answer.Code
}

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
		if got := deliver(d, secretsOf(&sub)[0].Secret, when, time.Now(), body); got != status {
			t.Errorf("%s: status %d, want %d", when, got, status)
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
