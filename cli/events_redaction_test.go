package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

func TestEventsAreRedactedAndStillFire(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"webhook", "push", "poll"} {
		t.Run(mode, func(t *testing.T) {
			s, posted := newEventsScene(t, eventserver.Options{Modes: []string{mode}}), new(rig.Buffer)
			sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(posted, r.Body) }))
			t.Cleanup(sink.Close)
			s.Env = append(s.Env, "SINK="+sink.URL)
			s.More = `secrets: sink: env: "SINK", channels: c: webhook: secret: "sink"
agents: nova: redact: {profiles: email: {}, restore: "tracker.*": {}}
automations: boss: {when: {field: "data.from", op: "eq", value: "boss@example.com"}, notify: {channel: "c", text: "{data.cc} says {data.text}"}}`
			s.Declare("")
			startServe(s.Rig)
			awaitSubscription(s, reconcile.Ready, "by "+mode)
			const data = `{"from":"boss@example.com","cc":"ann@example.com","text":"use 5f2c9e7a1b3d4860","log":%q}`
			s.Emit(fmt.Sprintf(data, ""))
			s.Emit(fmt.Sprintf(data, strings.Repeat("x ", 10000)))
			for _, event := range s.AwaitEvents(2) {
				if !bytes.Contains(event.Data, []byte("use <REDACT:SECRET:")) || bytes.Contains(event.Data, []byte("example.com")) {
					t.Errorf("stored %.300s", event.Data)
				}
			}
			rig.Eventually(t, "both are posted", func() bool { return strings.Count(posted.String(), "says") == 2 })
			if !strings.Contains(posted.String(), "REDACT:EMAIL") || !strings.Contains(posted.String(), "REDACT:SECRET") {
				t.Errorf("posted %s", posted)
			}
			s.Check(filepath.WalkDir(s.Home, func(path string, _ fs.DirEntry, _ error) error {
				if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("5f2c9e7a1b3d4860")) || bytes.Contains(data, []byte("ann@example.com")) {
					t.Errorf("%s holds what was to be redacted", path)
				}
				return nil
			}))
		})
	}
}

func TestWebhookIsPutOffWhileItCannotBeRedacted(t *testing.T) {
	s, hook := openWebhook(t, eventserver.Options{}, "")
	policy := filepath.Join(s.Home, "agents", "nova", "policy.json")
	rig.Eventually(t, "a delivery meets the damaged policy before serve repairs it", func() bool {
		s.Check(os.WriteFile(policy, []byte("{"), 0o600))
		response, err := http.DefaultClient.Do(hook.Delivery("m1", time.Now(), webhookEvent("a")))
		s.Check(err)
		response.Body.Close()
		return response.StatusCode == http.StatusServiceUnavailable
	})
	s.Apply()
	wantWebhookAnswer(t, "once repaired", hook.Delivery("m1", time.Now(), webhookEvent("a")), 200)
	s.AwaitEvents(1)
}

func TestEventsAreKeptFromAnotherAgentsProcess(t *testing.T) {
	s, _ := openWebhook(t, eventserver.Options{}, "")
	s.Emit(`{}`)
	s.AwaitEvents(1)
	s.Env = append(s.Env, "DUDUCLAW_AGENT_ID=vega")
	s.AwaitEvents(0)
	for _, args := range [][]string{{"events", "list", "--agent", "nova"}, {"events", "discover", "nova", "tracker"}} {
		if result := s.Try("", args...); result.Status != 1 || !strings.Contains(result.Stderr, `belongs to agent "vega"`) {
			t.Errorf("%q: %+v", args, result)
		}
	}
}

// Serve sends nothing to the second server, so it learns of those tokens only from the store, as a replica would.
func TestEventsAreRedactedOfTokensThatAnotherProcessGot(t *testing.T) {
	provider := oauthtest.Start(t, oauthtest.Options{})
	s, _ := openWebhook(t, eventserver.Options{}, fmt.Sprintf("servers: up: {url: %q, auth: oauth: {}}\nagents: nova: servers: up: {}", provider.URL))
	h, err := home.Locate(s.Home)
	s.Check(err)
	state := store.New(h)
	defer state.Close()
	var tokens []string
	for round := range 2 {
		signInRig{s.Rig, provider}.login("nova")
		signIn, err := state.SignIn(t.Context(), oauth.Account{Agent: "nova", Server: "up"}, nil)
		s.Check(err)
		tokens = append(tokens, signIn.Tokens.Access, signIn.Tokens.Refresh)
		s.Emit(fmt.Sprintf(`{"text":%q}`, strings.Join(tokens, " ")))
		if data := s.AwaitEvents(round + 1)[round].Data; bytes.Count(data, []byte("<REDACT:SECRET:")) != len(tokens) {
			t.Errorf("stored %s", data)
		}
	}
}
