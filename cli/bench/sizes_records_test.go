//go:build bench && linux

package bench

import (
	"bytes"
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
	"duduclaw.dev/duduclaw/schema/home"
)

// applyScene applies nova's subscription, and more.
func (s *sizeRun) applyScene(more string) *eventserver.Scene {
	scene := eventserver.NewScene(s.t, eventserver.Options{Modes: []string{"webhook", "push", "poll"}, NextPoll: time.Hour, Heartbeat: time.Hour})
	scene.More = sizeGateway + more
	scene.Declare(`delivery: "webhook"`)
	s.Rig, s.address = scene.Rig, scene.Address
	s.Env = append(s.Env, sizeKeys()...)
	s.Apply()
	return scene
}

// subscribe times serve until that many subscriptions are ready, and then a delivery.
func (s *sizeRun) subscribe(scene *eventserver.Scene, subscriptions int) {
	ready := fmt.Sprintf(`duduclaw_conditions{kind="subscription",state="Ready"} %d`+"\n", subscriptions)
	s.served("serve, until it has subscribed", func() {
		s.serve("serve")
		rig.Eventually(s.t, "every subscription is ready", func() bool {
			time.Sleep(time.Duration(subscriptions) * 100 * time.Microsecond) // so that asking costs serve little
			return bytes.Contains(s.get("/metrics"), []byte(ready))
		})
	})
	delivery := scene.Hooks()[0].Delivery("msg_1", time.Now(), fmt.Sprintf(`{"eventId":"new","name":%q,"timestamp":"2026-01-01T09:14:00Z","data":{}}`, eventserver.Event))
	s.served("a webhook delivery", func() { s.do(delivery, http.StatusOK).Close() })
}

func sizeSubscriptions(s *sizeRun, agents int) {
	var others strings.Builder
	for i := range agents - 1 {
		fmt.Fprintf(&others, "agents: a%d: {servers: tracker: {}, subscriptions: s: {server: \"tracker\", event: %q, delivery: %q}}\n",
			i, eventserver.Event, []string{"webhook", "push", "poll"}[i%3])
	}
	s.subscribe(s.applyScene(others.String()), agents)
	s.routes("/metrics")
	s.pages("/overview", "/events", "/events?agent=nova")
	s.rpc("mcp.events_list", `{}`)
	s.commands("status", "events subscriptions", "events subscriptions --agent nova", "events discover nova tracker", "events rotate nova/incidents")
	s.served("serve, 5 s with nothing to do", func() { time.Sleep(5 * time.Second) })
	s.stop()
}

// sizeRecords also filters by what no record has, which is the most that a filter can cost.
func sizeRecords(s *sizeRun, records int) {
	scene := s.applyScene(`servers: team: preset: "toolbox"` + "\nagents: nova: servers: team: {}")
	s.Run("events", "list") // makes the database
	s.fillStore(records)
	s.fillAuditLog(records)

	s.commands("events list", "events list --since 1m", "events list --suspicious", "events list --agent rare", "events list --server rare", "events list --event rare",
		"events list --limit 0", "events list --limit 0 --json", "call nova team.events_list", `call nova team.events_list {"name":"rare"}`,
		"audit", "audit --since 1m", "audit --verdict block", "audit --limit 0", "audit --limit 0 --json",
		"work list", "work list --agent rare", "work list --status failed", "work show 1", "work retry 1", "work cancel 1",
		"approvals list", "approvals list --all", "approvals approve p1", "approvals deny p2", "status")

	s.subscribe(scene, 1)
	s.routes("/readyz", "/metrics")
	s.pages("/overview", "/approvals", "/events", "/events?agent=rare", "/work", "/work/1", "/audit", "/audit?verdict=block")
	s.commands("doctor")
	s.stop()

	s.commands("state export ../state.age")
	stateFiles, err := filepath.Glob(filepath.Join(s.Home, "state.db*"))
	s.Check(err)
	for _, file := range stateFiles {
		s.Check(os.Remove(file))
	}
	s.commands("state import ../state.age")
}

// fillStore adds that many events and pieces of work from the last hours, a tenth as many ended approvals, and two that wait.
func (s *sizeRun) fillStore(records int) {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(s.Home, "state.db")+"?_pragma=synchronous(OFF)")
	s.Check(err)
	defer db.Close()
	insert := func(count int, statement string) {
		_, err := db.Exec(`WITH RECURSIVE n (i, at) AS (SELECT 1, $1 UNION ALL SELECT i + 1, at + 1000 FROM n WHERE i < $2) INSERT INTO `+statement+` FROM n`,
			time.Now().Add(-2*time.Hour).UnixMicro(), count)
		s.Check(err)
	}
	insert(records, `events (subscription_id, event_id, agent, subscription, server, name, lane, occurred_at, received_at, suspicious, truncated, data)
		SELECT 's1', printf('e%07d', i), 'nova', 'incidents', 'tracker', 'incident.created', 'explore', at, at, FALSE, FALSE,
			CAST('{"title":"Disk full on db-3","severity":"P1","service":"billing"}' AS BLOB)`)
	insert(records, `work (source, action, agent, channel, lane, event_id, input, depth, status, reason, created_at, fired_at, finished_at)
		SELECT 'automation/triage', 'delegate', 'nova', '', 'explore', printf('e%07d', i), '{}', 0, 'failed', 'exit status 1', at, at, at`)
	const approvals = `approvals (id, kind, agent, server, tool, effect, rule, lane, summary, held, status, created_at, expires_at)
		SELECT '%s' || i, 'call', 'nova', 'team', 'memory_store', 'modify', 'ask_first', 'normal', 'nova wants to call team.memory_store', FALSE, '%s', at, at + 86400000000`
	insert(records/10, fmt.Sprintf(approvals, "d", "denied"))
	insert(2, fmt.Sprintf(approvals, "p", "pending"))
}

// fillAuditLog writes that many lines from an hour ago, in files of about the size at which the log rotates.
func (s *sizeRun) fillAuditLog(records int) {
	const linesInAFile = 200_000
	call := home.AuditRecord{Time: time.Now().Add(-time.Hour), Event: "third_party_tool_called", Agent: "nova", Server: "tracker", Tool: "search", Effect: "read", Verdict: "allow"}
	for number := 1; records > 0; number++ {
		path, lines := filepath.Join(s.Home, "security_audit.jsonl"), min(records, linesInAFile)
		if records -= lines; records > 0 {
			path += fmt.Sprint(".", number)
		}
		call.Time = call.Time.Add(time.Second)
		s.Check(os.WriteFile(path, []byte(strings.Repeat(string(call.AppendLine(nil)), lines)), home.FileMode))
		s.Check(os.Chtimes(path, call.Time, call.Time))
	}
}
