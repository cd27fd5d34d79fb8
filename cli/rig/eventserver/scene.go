package eventserver

import (
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/runtime/store"
)

// A Scene is a rig whose agent nova is granted a Server as tracker.
type Scene struct {
	*rig.Rig
	*Server
	Address string // of the gateway

	// What Declare writes.
	Tracker   string // the fields of the server
	PublicURL string
	More      string
}

// NewScene starts a Server over HTTP.
func NewScene(t testing.TB, options Options) *Scene {
	s := &Scene{Rig: rig.New(t, ""), Server: New(t.Context(), options), Address: rig.FreeAddress(t)}
	web := httptest.NewServer(s.Server)
	t.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
	})
	s.Env = append(s.Env, "TRACKER_TOKEN=5f2c9e7a1b3d4860")
	s.Tracker, s.PublicURL = fmt.Sprintf(`url: "%s/mcp", auth: bearer: secret: "token"`, web.URL), "http://"+s.Address
	return s
}

// Declare writes a config with the subscription nova/incidents, which has those further fields.
func (s *Scene) Declare(fields string) {
	s.SetConfig(fmt.Sprintf(`
secrets: token: env: "TRACKER_TOKEN"
servers: tracker: {%s}
agents: nova: servers: tracker: {}
agents: nova: subscriptions: incidents: {server: "tracker", event: %q, %s}
gateway: {bind: %q, public_base_url: %q, poll_floor: "1s", webhook_rate: *0 | int}
%s`, s.Tracker, Event, fields, s.Address, s.PublicURL, s.More))
}

// AwaitEvents waits until that many are stored, and ends the test if there are more.
func (s *Scene) AwaitEvents(count int) (events []store.Event) {
	s.T.Helper()
	rig.Eventually(s.T, fmt.Sprint(count, " events are stored"), func() bool {
		if s.JSON(&events, "events", "list", "--limit", "0"); len(events) >= count {
			return true
		}
		time.Sleep(200 * time.Millisecond)
		return false
	})
	if len(events) > count {
		s.T.Fatalf("%d events are stored, want %d", len(events), count)
	}
	return events
}

// Soak emits events, with the data {"n": N}, while serve is killed again and
// again, and checks that each is stored once. It leaves serve running.
func (s *Scene) Soak(count, kills int) {
	s.T.Helper()
	serve := s.Start("serve")
	rig.Eventually(s.T, "the subscription is ready", func() bool { return strings.Contains(s.Run("events", "subscriptions"), "Ready") })
	sent := map[string]bool{}
	for kill := range kills {
		handed := s.handed.Load()
		for len(sent) < count*(kill+1)/kills {
			sent[s.Emit(fmt.Sprintf(`{"n":%d}`, len(sent)))] = true
		}
		// The kill comes while serve is busy taking them in.
		busyAt := handed + 1 + rand.N(int64(count/kills/2))
		for deadline := time.Now().Add(rig.Patience); s.handed.Load() < busyAt && time.Now().Before(deadline); {
			time.Sleep(200 * time.Microsecond)
		}
		time.Sleep(rand.N(5 * time.Millisecond))
		serve.Kill()
		serve = s.Start("serve")
	}
	for _, event := range s.AwaitEvents(count) {
		if !sent[event.ID] {
			s.T.Fatalf("event %s was stored twice, or never sent", event.ID)
		}
		delete(sent, event.ID)
	}
}
