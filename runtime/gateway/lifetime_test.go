package gateway

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
)

func (b *bench) listen() *visit {
	return b.visit("POST", "/mcp", `{"jsonrpc":"2.0","id":7,"method":"subscriptions/listen","params":{"notifications":{"promptsListChanged":true},
		"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`,
		headerProtocol, wire.ModernVersion, "Mcp-Method", wire.MethodListen)
}

func TestAKeyThatEndsWhileItsBodyArrivesRunsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, agentKey(), "up")
		body, sender := io.Pipe()
		call := b.visitWith("POST", "/mcp/v1/call", body)
		b.config.Keys = nil
		b.apply()
		_, err := io.WriteString(sender, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"up.`+oddName+`"}}`)
		check(t, err, sender.Close())
		<-call.done
		if methods, _ := b.started[0].state(); strings.Contains(methods, wire.MethodCallTool) || call.Code != http.StatusUnauthorized {
			t.Errorf("answered %d, and the server was sent %s", call.Code, methods)
		}
	})
}

func TestACallWithdrawnWhileItsServerStartsNeverRuns(t *testing.T) {
	for name, withdraw := range map[string]func(b *bench, session string){
		"cancelled": func(b *bench, session string) {
			b.visit("POST", "/mcp", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, headerSession, session)
		},
		"session deleted": func(b *bench, session string) { b.visit("DELETE", "/mcp", "", headerSession, session) },
	} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, agentKey(), "slow")
			session := b.session("/mcp")
			call := b.visit("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"slow.`+oddName+`"}}`, headerSession, session)
			withdraw(b, session)
			<-call.done
			time.Sleep(time.Minute)
			if methods, _ := b.started[0].state(); strings.Contains(methods, wire.MethodCallTool) {
				t.Errorf("%s: the server was sent %s", name, methods)
			}
		})
	}
}

func TestAListenerFollowsTheGrants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, agentKey(), "old", "new")
		grant := func(server string) {
			config := b.config
			config.Agents = map[string]schema.Agent{"nova": {Servers: map[string]schema.Grant{server: {}}}}
			b.Update(&config, schema.SecretValues{"k": "k"})
			synctest.Wait()
		}
		grant("old")
		stream := b.listen()
		grant("new")
		if _, closed := b.started[0].state(); !closed {
			t.Error("a server outlived its grant")
		}
		if len(b.started) != 2 {
			t.Fatal("the new server is not listened to")
		}
		b.started[1].listener.Notify(wire.NewNotification(wire.NotifyPromptsChanged, []byte(`{"from":"new"}`)))
		time.Sleep(2 * relistenPause)
		if text := stream.text(); !strings.Contains(text, `"from":"new"`) || strings.Count(text, wire.NotifyAcknowledged) != 1 || len(b.started) != 2 {
			t.Errorf("%d servers started, and the client got %s", len(b.started), text)
		}
	})
}

func TestSessionsAndListenersAreCapped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, agentKey())
		status := func(session string) int { return b.ask("/mcp", session, wire.MethodPing, `{}`).Code }
		sessions := make([]string, maxSessions+1)
		for i := range sessions {
			time.Sleep(time.Second)
			if sessions[i] = b.session("/mcp"); i == 1 {
				time.Sleep(time.Second)
				status(sessions[0])
			}
		}
		if used, unused := status(sessions[0]), status(sessions[1]); used != http.StatusOK || unused != http.StatusNotFound {
			t.Errorf("the session used since has %d, and the longest unused %d", used, unused)
		}
		first := b.visit("GET", "/mcp", "", headerSession, sessions[0])
		for _, session := range sessions[2:] {
			b.visit("GET", "/mcp", "", headerSession, session)
		}
		if session, listener := b.ask("/mcp", "", wire.MethodInitialize, `{}`), b.listen(); session.Code != http.StatusTooManyRequests || listener.Code != http.StatusTooManyRequests {
			t.Errorf("one session too many has %d, and one listener %d", session.Code, listener.Code)
		}
		first.text()
		if text := b.listen().text(); !strings.Contains(text, wire.NotifyAcknowledged) {
			t.Errorf("a stream that was closed made no room: %s", text)
		}
		time.Sleep(sessionLifetime + sweepInterval)
		if unused, listening := status(sessions[0]), status(sessions[2]); unused != http.StatusNotFound || listening != http.StatusOK {
			t.Errorf("after its lifetime, an unused session has %d, and one that listens %d", unused, listening)
		}
	})
}

func TestWhatAPageNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const page, key = "http://localhost:3000", "a+b/c=="
		b := newBench(t, map[string]schema.Key{"k": {Secret: key, Agent: "nova"}})
		for _, written := range []string{key, "a%2Bb%2Fc%3D%3D"} {
			if text := b.visit("GET", "/mcp/v1/stream?api_key="+written, "", "Authorization", "").text(); !strings.Contains(text, "event: connected") {
				t.Errorf("the key as %s: %s", written, text)
			}
		}
		unmet := b.visit("POST", "/mcp/v1/call", "", "Origin", page, headerCapabilities, "memory/9")
		if unmet.Code != http.StatusUnprocessableEntity || unmet.Header().Get("Access-Control-Allow-Origin") != page {
			t.Errorf("an unmet minimum: %d %v", unmet.Code, unmet.Header())
		}
		asked := b.visit("OPTIONS", "/healthz", "", "Origin", page, "Access-Control-Request-Headers", headerCapabilities)
		if asked.Header().Get("Access-Control-Allow-Headers") != headerCapabilities {
			t.Errorf("the preflight of /healthz: %v", asked.Header())
		}
	})
}
