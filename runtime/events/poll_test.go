package events

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/semaphore"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// answering is a pipe to a server that has events, and gives every other request a result.
type answering func(method string) string

func (answer answering) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	result := `{"capabilities":{"events":{}}}`
	if request.Method != wire.MethodDiscover {
		result = answer(request.Method)
	}
	caller.Reply(wire.NewResult(request, []byte(result)))
	return wire.Settled
}

func (answering) Notify(*wire.Message) {}
func (answering) Close() error         { return nil }

func linkTo(server answering) *link {
	return &link{server: &bridge.Definition{}, pipe: server, slots: semaphore.NewWeighted(requestsPerServer)}
}

// newDriver returns the driver of a new subscription in a new store.
func newDriver(t *testing.T) *driver {
	h, err := home.Locate(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s, audit := store.At(h, ""), h.AuditLog()
	t.Cleanup(func() {
		s.Close()
		audit.Close()
	})
	w := want(&schema.Config{}, "nova", "incidents", schema.Subscription{Event: "e"})
	leases, _, err := s.Attend(t.Context(), store.Subscriber{Replica: "a", Declares: map[string]store.Subscription{w.digest: w.Subscription}})
	if err != nil {
		t.Fatal(err)
	}
	m := New(Options{Store: s, Audit: audit, Log: slog.New(slog.DiscardHandler)})
	m.intake.redactor = func(context.Context, string) (*redact.Redactor, error) { return redact.New(redact.Options{}) }
	return &driver{manager: m, wanted: w, id: leases[0].ID}
}

// pollOnce makes a round against a server that always gives batch.
func pollOnce(t *testing.T, batch string) (requests int, wait time.Duration, sub store.Subscription) {
	d := newDriver(t)
	d.link = linkTo(func(string) string {
		requests++
		return batch
	})
	for range 2 { // the second pass is early, and so asks nothing
		if err := d.driveBy(t.Context(), schema.DeliveryPoll); err != nil {
			t.Fatal(err)
		}
	}
	sub, err := d.manager.Store.Subscription(t.Context(), d.id)
	if err != nil {
		t.Fatal(err)
	}
	return requests, time.Until(d.due), sub
}

func TestPollRound(t *testing.T) {
	for _, c := range []struct {
		batch          string
		requests, gaps int
		wait           time.Duration
		cursor         string
	}{
		{`{"cursor":"c","nextPollMs":1}`, 1, 0, 5 * time.Second, `"c"`},
		{`{"cursor":"c","nextPollMs":60000,"truncated":true}`, 1, 1, time.Minute, `"c"`},
		{`{"cursor":null,"nextPollMs":1e30,"truncated":true}`, 1, 0, time.Hour, ""},
		{`{"cursor":nonsense}`, 1, 0, 5 * time.Second, ""},
		{`{"cursor":"c","hasMore":true,"events":[{"name":"e"},7]}`, 10, 0, 5 * time.Second, `"c"`},
	} {
		synctest.Test(t, func(t *testing.T) {
			if requests, wait, sub := pollOnce(t, c.batch); requests != c.requests || wait != c.wait || sub.Gaps != c.gaps || string(sub.Cursor) != c.cursor {
				t.Errorf("%s: %d requests, a wait of %v, %d gaps, cursor %s", c.batch, requests, wait, sub.Gaps, sub.Cursor)
			}
		})
	}
}

func TestFourRequestsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var started atomic.Int32
		l := linkTo(func(string) string {
			started.Add(1)
			time.Sleep(time.Second)
			return "{}"
		})
		var calls sync.WaitGroup
		for range 10 {
			calls.Go(func() { _, _ = l.call(context.Background(), methodPoll, nil) }) // only the count matters
		}
		if synctest.Wait(); started.Load() != 4 {
			t.Errorf("%d requests at once", started.Load())
		}
		calls.Wait()
	})
}

func TestEndlessListIsCut(t *testing.T) {
	for perPage, want := range map[int]int{3: 30, 150: 200} {
		listed := 0
		catalog, err := Discover(t.Context(), answering(func(string) string {
			types := make([]string, perPage)
			for i := range types {
				listed++
				types[i] = fmt.Sprintf(`{"name":"e%d","delivery":["poll"]}`, listed)
			}
			return `{"nextCursor":"more","events":[` + strings.Join(types, ",") + `]}`
		}))
		if err != nil || len(catalog.Types) != want || !catalog.Partial {
			t.Fatalf("%d a page: %v, %v", perPage, catalog, err)
		}
		if modes, err := catalog.modesFor("unread", []byte("{}"), []schema.Delivery{schema.DeliveryPush}); len(modes) != 1 {
			t.Errorf("an event past the cut is not asked for: %v", err)
		}
	}
}

func TestFailingPollKeepsToTheFloor(t *testing.T) {
	d := newDriver(t)
	d.manager.Follow(&home.Applied{Revision: "r"})
	d.catalog, d.modes, d.link = &Catalog{}, []schema.Delivery{schema.DeliveryPoll}, linkTo(nil)
	d.link.pipe, d.link.catalog, d.link.listing = unreachable{}, d.catalog, semaphore.NewWeighted(1)
	if result, err := d.pass(t.Context()); err == nil || result.After != 5*time.Second {
		t.Errorf("looks again after %v: %v", result.After, err)
	}
}

func TestTruncatedPollGetsOneCatchUp(t *testing.T) {
	d := newDriver(t)
	batches := []string{
		`{"cursor":"before"}`,
		`{"cursor":"after","truncated":true,"events":[{"eventId":"2","name":"e"}]}`,
		`{"cursor":"between","truncated":true,"events":[{"eventId":"1","name":"e"},{"eventId":"2","name":"e"}]}`,
		`{"cursor":"after"}`,
	}
	server := &asked{answering: func(string) (batch string) {
		batch, batches = batches[0], batches[1:]
		return batch
	}}
	d.link = linkTo(nil)
	d.link.pipe = server
	for range 3 {
		d.due = time.Time{}
		if err := d.driveBy(t.Context(), schema.DeliveryPoll); err != nil {
			t.Fatal(err)
		}
	}
	wantStored(t, d, 2, `"after"`)
	if want := []string{"", "before", "before", "after"}; !slices.Equal(server.cursors, want) {
		t.Errorf("polled from %q, want %q", server.cursors, want)
	}
}

// asked is a pipe that notes the cursor of each request.
type asked struct {
	answering
	cursors []string
}

func (a *asked) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	a.cursors = append(a.cursors, rawjson.GetText(request.Params, "cursor"))
	return a.answering.Request(request, caller)
}
