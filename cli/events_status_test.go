package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/reconcile"
)

func TestEventsWaitForALogin(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"webhook", "push", "poll"} {
		t.Run(mode, func(t *testing.T) {
			s := newEventsScene(t, eventserver.Options{Modes: []string{mode}})
			provider := oauthtest.Start(t, oauthtest.Options{MCP: s.Server})
			s.Tracker = fmt.Sprintf(`url: %q, auth: oauth: {}`, provider.URL)
			s.Declare("")
			serve := startServe(s.Rig)
			defer serve.Stop() // an open stream would keep the provider from closing
			awaitSubscription(s, reconcile.NeedsLogin, "")
			var live []ops.LiveSubscription
			if s.JSON(&live, "events", "subscriptions"); live[0].Fix != "duduclaw login nova tracker" {
				t.Errorf("fix: %q", live[0].Fix)
			}
			r, printed, login := signInRig{s.Rig, provider}, new(rig.Buffer), s.Command("login", "--no-browser", "nova", "tracker")
			login.Stdout = printed
			process := rig.Start(t, login)
			rig.Eventually(t, "login prints an address", func() bool { return strings.HasSuffix(printed.String(), "\n") })
			r.visit(provider.Approve(strings.TrimSpace(printed.String())))
			r.ended(process, 0)
			awaitSubscription(s, reconcile.Ready, "by "+mode)
			s.Emit(`{}`)
			s.AwaitEvents(1)
		})
	}
}

func TestEventsPlanShowsWhatServeWillDo(t *testing.T) {
	s := newEventsScene(t, eventserver.Options{Modes: []string{"poll"}})
	want := func(line string) {
		t.Helper()
		if plan := s.Run("plan"); !strings.Contains(plan, line) {
			t.Errorf("no %q in:\n%s", line, plan)
		}
	}
	s.Declare("")
	want("nova/incidents: not live, so serve creates it")
	if _, err := os.Stat(s.Home + "/state.db"); err == nil {
		t.Error("plan made a store")
	}
	serve := startServe(s.Rig)
	awaitSubscription(s, reconcile.Ready, "by poll")
	if plan := s.Run("plan"); plan != "No changes.\n" {
		t.Errorf("plan:\n%s", plan)
	}
	s.Declare(`delivery: "push"`)
	awaitSubscription(s, reconcile.Stalled, "")
	want("nova/incidents: Stalled: the server delivers")
	serve.Stop()
	s.Declare(`arguments: severity: "P1"`)
	want("nova/incidents: serve replaces it")
	s.SetConfig(`servers: team: preset: "toolbox", agents: nova: servers: team: {}`)
	s.Apply()
	want("nova/incidents: no longer declared, so serve removes it")
}

func TestEventsOfABrokenServerHaveAFix(t *testing.T) {
	s := newEventsScene(t, eventserver.Options{})
	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer broken.Close()
	s.Tracker = fmt.Sprintf("url: %q", broken.URL)
	s.Declare("")
	startServe(s.Rig)
	awaitSubscription(s, reconcile.Stalled, "502")
	var live []ops.LiveSubscription
	if s.JSON(&live, "events", "subscriptions"); !strings.Contains(live[0].Fix, "events discover nova tracker") {
		t.Errorf("fix: %q", live[0].Fix)
	}
}
