package events

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func TestNoShapeOfDataKeepsASecret(t *testing.T) {
	const secret = "hunter2-hunter2-hunter2"
	redactor, err := redact.New(redact.Options{Secrets: []string{secret}, Declared: schema.Redaction{Profiles: schema.Set{schema.ProfileEmail: {}}}})
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		data      string
		truncated bool
	}{
		"names that MCP has too": {`{"cursor":"` + secret + `","type":"hunter@example.com","hunter@example.com":1}`, false},
		"escaped":                {`{"a":"\u0068` + secret[1:] + `"}`, false},
		"across the cut":         {`{"a":"` + strings.Repeat(" ", maxData-20) + secret + `"}`, true},
		"huge":                   {`{"a":"` + secret + strings.Repeat(" ", 2*maxDelivery) + `"}`, true},
		"a name twice":           {`{"a":1,"a":"\u0068` + secret[1:] + `"}`, true},
		"two names, one marker":  {`{"hunter@example.com":1,"hunter\\u0040example.com":2}`, true},
		"not JSON":               {`{"a":` + secret + `}`, true},
		"as deep as may be":      {strings.Repeat("[", 10000) + `"` + secret + `"` + strings.Repeat("]", 10000), true},
	} {
		event, err := readEvent(&store.Subscription{SubscriptionRecord: store.SubscriptionRecord{Event: "e"}}, fmt.Appendf(nil, `{"eventId":%q,"name":"e","data":%s}`, secret, c.data))
		if err == nil {
			event, err = conceal(event, redactor)
		}
		if err != nil || strings.Contains(event.ID+string(event.Data), "unter") || event.Truncated != c.truncated || !event.Data.IsValid() || len(event.Data) > maxData+100 {
			t.Errorf("%s: %v: id %s, truncated %v, %d bytes: %.200s", name, err, event.ID, event.Truncated, len(event.Data), event.Data)
		}
	}
}

// failRedaction has redaction fail until the returned function is called.
func failRedaction(d *driver) (repair func()) {
	working, repaired := d.manager.intake.redactor, make(chan struct{})
	d.manager.intake.redactor = func(ctx context.Context, agent string) (*redact.Redactor, error) {
		select {
		case <-repaired:
			return working(ctx, agent)
		default:
			return nil, errors.New("the policy is damaged")
		}
	}
	return func() { close(repaired) }
}

func wantStored(t *testing.T, d *driver, count int, cursor string) {
	t.Helper()
	events, err := d.manager.Store.Events(t.Context(), store.EventFilter{})
	sub, subErr := d.manager.Store.Subscription(t.Context(), d.id)
	if err != nil || subErr != nil || len(events) != count || string(sub.Cursor) != cursor {
		t.Fatalf("%d events and cursor %s, want %d and %s: %v, %v", len(events), sub.Cursor, count, cursor, err, subErr)
	}
}

func TestPollKeepsItsPlaceWhileRedactionFails(t *testing.T) {
	d := newDriver(t)
	d.link = linkTo(func(string) string { return `{"cursor":"c","events":[{"eventId":"1","name":"e"}]}` })
	repair := failRedaction(d)
	if err := d.driveBy(t.Context(), schema.DeliveryPoll); err == nil {
		t.Error("the failure went unreported")
	}
	wantStored(t, d, 0, "")
	repair()
	if err := d.driveBy(t.Context(), schema.DeliveryPoll); err != nil {
		t.Fatal(err)
	}
	wantStored(t, d, 1, `"c"`)
}

func TestStreamWithoutReplayHoldsEventsWhileRedactionFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDriver(t)
		d.link = linkTo(nil)
		sub, err := d.manager.Store.Subscription(t.Context(), d.id)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(time.Minute, failRedaction(d))
		only := d.readFrame(&sub, wire.NewNotification(notifyEvent, []byte(`{"eventId":"1","name":"e"}`)))
		s := &stream{driver: d, sub: &sub}
		if d.modes = []schema.Delivery{schema.DeliveryPush}; s.handle(t.Context(), []*frame{only}) != nil {
			t.Error("the stream gave up")
		}
		wantStored(t, d, 1, "")
	})
}

// unreachable is a pipe whose requests get no answer from the server.
type unreachable struct{ answering }

func (unreachable) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	caller.Reply(wire.NewError(request, wire.ErrConnectionLost))
	return wire.Settled
}

func TestCatchUpOutlastsAnOutage(t *testing.T) {
	d := newDriver(t)
	d.catalog = &Catalog{Types: []Type{{Name: "e", Delivery: []schema.Delivery{schema.DeliveryPoll}}}}
	var sub store.Subscription
	if err := d.update(t.Context(), &sub, func(sub *store.Subscription) error {
		sub.Cursor = rawjson.Quote("before")
		return skipTo(sub, rawjson.Quote("after"))
	}); err != nil {
		t.Fatal(err)
	}
	server := answering(func(string) string { return `{"cursor":"between","events":[{"eventId":"1","name":"e"}]}` })
	d.link = linkTo(nil)
	for _, d.link.pipe = range []wire.Pipe{unreachable{}, server} {
		sub, err := d.manager.Store.Subscription(t.Context(), d.id)
		if err != nil || d.catchUp(t.Context(), sub) != nil {
			t.Fatal("cannot catch up:", err)
		}
	}
	wantStored(t, d, 1, `"after"`)
}

func TestGapDuringACatchUpGetsItsOwn(t *testing.T) {
	d, pass, requests := drivenBy(t, schema.DeliveryWebhook)
	gap := func(id string) { deliver(d, currentSecret(t, d), id, time.Now(), `{"type":"gap","cursor":"`+id+`"}`) }
	server := d.link.pipe.(answering)
	d.link.pipe = answering(func(method string) string {
		if requests[methodPoll] == 0 {
			gap("second")
		}
		return server(method)
	})
	gap("first")
	for range 3 {
		pass()
	}
	wantStored(t, d, 2, `"second"`)
}

func TestIndentationIsNotData(t *testing.T) {
	body := `{"eventId":"1","name":"e","data":{"n":` + strings.Repeat(" ", maxData) + `1.0, "s":"\u00e9"}}`
	event, err := readEvent(&store.Subscription{SubscriptionRecord: store.SubscriptionRecord{Event: "e"}}, []byte(body))
	if err != nil || string(event.Sent) != `{"n":1.0,"s":"\u00e9"}` {
		t.Errorf("read %.40s: %v", event.Sent, err)
	}
}

func TestTimesInEveryZoneNotation(t *testing.T) {
	want := time.Date(2030, 1, 2, 3, 4, 5, 5e8, time.UTC)
	for _, written := range []string{"03:04:05.5Z", "11:04:05.5+08:00", "11:04:05.500+0800", "11:04:05.5+08", "03:04:05.500000"} {
		if got := timeOf([]byte(`{"t":"2030-01-02T`+written+`"}`), "t"); !got.Equal(want) {
			t.Errorf("%s is read as %v", written, got)
		}
	}
}
