//go:build interop

package interop

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
)

func awaitSubscribed(s *eventserver.Scene) {
	rig.Eventually(s.T, "the subscription is ready", func() bool { return strings.Contains(s.Try("", "events", "subscriptions").Stdout, "Ready") })
}

func TestDeliveriesSignedByStandardWebhooks(t *testing.T) {
	const send = `
const { Webhook } = require("standardwebhooks");
const { URL_, SECRET, ID } = process.env;
async function send(eventId, alter) {
	const id = "msg_" + eventId, now = new Date();
	const body = JSON.stringify({ eventId, name: "incident.created", data: { title: "磁碟已滿 ✓" } }, null, 1);
	const headers = {
		"content-type": "application/json", "x-mcp-subscription-id": ID, "webhook-id": id,
		"webhook-timestamp": String(Math.floor(now / 1000)), "webhook-signature": new Webhook(SECRET).sign(id, now, body),
	};
	return (await fetch(URL_, { method: "POST", headers, body: alter(body) })).status;
}
(async () => console.log(await send("signed", body => body), await send("altered", body => body + " ")))();`
	s := eventserver.NewScene(t, eventserver.Options{Modes: []string{"webhook"}})
	s.Declare("")
	s.Apply()
	s.Start("serve")
	awaitSubscribed(s)
	hook := s.Hooks()[0]
	node := exec.Command("node", "-e", send)
	node.Env = []string{"NO_COLOR=1", "NODE_PATH=" + os.Getenv("NODE_MODULES"), "URL_=" + hook.URL, "SECRET=" + hook.Secret, "ID=" + hook.ID}
	if output, err := node.CombinedOutput(); err != nil || string(output) != "200 401\n" {
		t.Fatalf("node: %v\n%s", err, output)
	}
	if event := s.AwaitEvents(1)[0]; event.ID != "signed" || !strings.Contains(string(event.Data), "磁碟已滿 ✓") {
		t.Errorf("stored %+v", event)
	}
}

func TestReplicaTakesOverAStream(t *testing.T) {
	s := eventserver.NewScene(t, eventserver.Options{Modes: []string{"push"}})
	s.Env = append(s.Env, "DATABASE="+storetest.Postgres(t).URL)
	s.More = `secrets: db: env: "DATABASE", store: postgres: secret: "db"`
	s.Declare("")
	s.Apply()
	first := s.Start("serve")
	awaitSubscribed(s)

	otherHome := t.TempDir()
	identity, err := os.ReadFile(filepath.Join(s.Home, "identity.key"))
	s.Check(err)
	s.Check(os.WriteFile(filepath.Join(otherHome, "identity.key"), identity, 0o600))
	s.Start("serve", "--home", otherHome, "--bind", rig.FreeAddress(t))
	s.Emit(`{}`)
	s.AwaitEvents(1)
	time.Sleep(6 * time.Second) // a beat, in which the second could wrongly start
	if streams := len(s.Requests("events/stream")); streams != 1 {
		t.Fatalf("%d streams while the first replica lives", streams)
	}

	first.Kill()
	killed := time.Now()
	s.Emit(`{}`)
	s.AwaitEvents(2)
	fmt.Printf("taken over after %v\n", time.Since(killed).Round(time.Second))
}
