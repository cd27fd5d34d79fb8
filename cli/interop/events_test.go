//go:build interop

package interop

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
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
