package events

import (
	"bytes"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

const (
	maxData = 16 << 10
	maxID   = 512
)

// Why an event is not taken. The texts go to the audit log.
var (
	errMalformed  = errors.New("malformed")
	errOtherEvent = errors.New("other_event")
)

// readEvent makes an event of a server's JSON, and keeps no view of it. It has no Data until it is concealed.
func readEvent(sub *store.Subscription, body []byte) (store.Event, error) {
	event := store.Event{
		ID: rawjson.GetText(body, "eventId"), Name: sub.Event, OccurredAt: timeOf(body, "timestamp"), ReceivedAt: time.Now().UTC(),
		Agent: sub.Agent, Server: sub.Server, Subscription: sub.Name, SubscriptionID: sub.ID, Lane: sub.Lane,
	}
	if !isID(event.ID) {
		return event, errMalformed
	} else if rawjson.GetText(body, "name") != sub.Event {
		return event, errOtherEvent
	}
	data := rawjson.Get(body, "data")
	if data == nil {
		data = []byte("{}")
	}
	event.Suspicious = suspicious(data)
	// JSON that two readers could take differently, with a name twice, is kept as text too.
	event.Sent = bytes.Clone(data[:min(len(data), maxDelivery)])
	if event.Truncated = len(data) > maxDelivery || event.Sent.Format(jsontext.PreserveRawStrings(true)) != nil; event.Truncated {
		event.Sent = rawjson.Quote(string(event.Sent))
	}
	return event, nil
}

// isID reports whether either database can index id.
func isID(id string) bool {
	return id != "" && len(id) <= maxID && utf8.ValidString(id) && !strings.Contains(id, "\x00")
}

// conceal returns an event as it may be stored. It is cut only once it has
// been redacted, as half of a secret would no longer be found.
func conceal(event store.Event, redactor *redact.Redactor) (store.Event, error) {
	// Declared patterns leave the id alone, so that a repeat is known after they change.
	id, err := redactor.Value(rawjson.Quote(event.ID), redact.Definitions)
	if err != nil {
		return event, err
	}
	data, err := redactor.Value(event.Sent, redact.Content)
	if err != nil {
		return event, err
	}
	event.ID, _ = rawjson.Text(id)
	event.Data = data
	if event.Truncated {
		whole, _ := rawjson.Text(data)
		event.Data = rawjson.Quote(text.Clip(whole, maxData))
	} else if len(data) > maxData || !bytes.Equal(data, event.Sent) && !event.Data.IsValid() { // two names may have become one marker
		event.Truncated, event.Data = true, rawjson.Quote(text.Clip(string(data), maxData))
	}
	return event, nil
}
