//go:build bench

package bench

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
)

// TestIntake measures webhook deliveries stored durably, beside a handler that
// only verifies each and group-commits one row.
func TestIntake(t *testing.T) { measureIntake(t, "Events, 32 senders", "") }

// TestIntakeWithWork has each event queue an automation too, which the bare handler does not.
func TestIntakeWithWork(t *testing.T) {
	measureIntake(t, "Events that queue work, 32 senders", `automations: each: {require_approval: true, delegate: {agent: "nova", prompt: "{data.title}"}}`)
}

func measureIntake(t *testing.T, title, more string) {
	const senders, deliveries = 32, 6000
	s := eventserver.NewScene(t, eventserver.Options{Modes: []string{"webhook"}})
	s.More = more
	s.Declare("")
	s.Apply()
	s.Start("serve")
	rig.Eventually(t, "the subscription is ready", func() bool { return strings.Contains(s.Run("events", "subscriptions"), "Ready") })
	ours, floor := s.Hooks()[0], s.Hooks()[0]
	bare := httptest.NewServer(bareIntake(t, floor.Secret))
	defer bare.Close()
	floor.URL = bare.URL

	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: senders}}
	const data = `{"title":"Disk full on db-3","severity":"P1","service":"billing","url":"https://tracker.example.com/incidents/4711","body":"The volume reached 98% at 09:14, and writes are failing."}`
	send := func(hook eventserver.Hook) func() figures {
		return func() figures {
			var sent atomic.Int32
			var sending sync.WaitGroup
			began := time.Now()
			for range senders {
				sending.Go(func() {
					for n := sent.Add(1); n <= deliveries; n = sent.Add(1) {
						body := fmt.Sprintf(`{"eventId":%q,"name":%q,"timestamp":"2026-01-01T09:14:00Z","cursor":"%d","data":%s}`, rand.Text(), eventserver.Event, n, data)
						response, err := client.Do(hook.Delivery("msg_"+rand.Text(), time.Now(), body))
						if err != nil || response.StatusCode != http.StatusOK {
							t.Errorf("delivery to %s: %v, %v", hook.URL, response, err)
							return
						}
						_, _ = io.Copy(io.Discard, response.Body) // so that the connection is kept
						response.Body.Close()
					}
				})
			}
			sending.Wait()
			return figures{"rate": deliveries / time.Since(began).Seconds()}
		}
	}
	all := interleave(send(floor), send(ours))
	s.AwaitEvents(deliveries * *rounds)
	report(title, target{"stored durably a second", all[1]["rate"], all[0]["rate"] / 2, true, "half of a bare handler"})
}

func bareIntake(t *testing.T, secret string) http.HandlerFunc {
	type row struct {
		id   string
		body []byte
		done chan error
	}
	verifier, err := webhooks.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	db, err := sql.Open("sqlite", "file:"+filepath.Join(t.TempDir(), "floor.db")+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)")
	if err == nil {
		_, err = db.Exec(`CREATE TABLE events (id TEXT PRIMARY KEY, body BLOB)`)
	}
	if err != nil {
		t.Fatal(err)
	}
	commit := func(batch []row) error {
		tx, err := db.Begin()
		if err != nil {
			return err
		}
		insert, err := tx.Prepare(`INSERT INTO events VALUES ($1, $2)`)
		for i := 0; i < len(batch) && err == nil; i++ {
			_, err = insert.Exec(batch[i].id, batch[i].body)
		}
		return errors.Join(err, tx.Commit())
	}
	rows := make(chan row, 256)
	t.Cleanup(func() { close(rows) })
	go func() {
		defer db.Close()
		for first := range rows {
			batch := []row{first}
			for range len(rows) {
				batch = append(batch, <-rows)
			}
			err := commit(batch)
			for _, r := range batch {
				r.done <- err
			}
		}
	}()
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || verifier.Verify(body, r.Header) != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		done := make(chan error, 1)
		if rows <- (row{r.Header.Get("Webhook-Id"), body, done}); <-done != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
}
