package events

import (
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/runtime/store"
)

func TestAnEventsIDIsBounded(t *testing.T) {
	for length, taken := range map[int]bool{512: true, 513: false} {
		body := `{"eventId":"` + strings.Repeat("x", length) + `","name":"e","data":{}}`
		if _, err := readEvent(&store.Subscription{SubscriptionRecord: store.SubscriptionRecord{Event: "e"}}, []byte(body)); taken != (err == nil) {
			t.Errorf("an id of %d bytes: %v", length, err)
		}
	}
}
