package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/gate"
	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const oddName = "files/read:all"

// A server has one tool, and answers any other request with its params. The one named "slow" takes a minute to start.
type server struct {
	wire.Nobody
	client wire.Peer
	ready  time.Time

	mu       sync.Mutex
	methods  []string
	closed   bool
	listener wire.Peer
}

func (s *server) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	s.mu.Lock()
	s.methods = append(s.methods, request.Method)
	if request.Method == wire.MethodListen {
		s.listener = caller
	}
	s.mu.Unlock()
	if request.Method == wire.MethodListen {
		caller.Notify(wire.NewNotification(wire.NotifyAcknowledged, request.Params))
		return wire.Settled
	}
	result := rawjson.Set(request.Params, []byte("true"), "ok")
	if request.Method == wire.MethodListTools {
		result = []byte(`{"tools":[{"name":"` + oddName + `"}]}`)
	}
	timer := time.AfterFunc(time.Until(s.ready), func() { caller.Reply(wire.NewResult(request, result)) })
	return func(string) { timer.Stop() }
}

func (s *server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return nil
}

func (s *server) state() (methods string, closed bool) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.methods, " "), s.closed
}

type unaudited struct{}

func (unaudited) Record(home.AuditRecord) error { return nil }

// A bench is a gateway on a fake clock, whose keys are their own values.
type bench struct {
	*Gateway
	t       *testing.T
	config  schema.Config
	mu      sync.Mutex
	started []*server
}

func newBench(t *testing.T, keys map[string]schema.Key, servers ...string) *bench {
	b := &bench{t: t, config: schema.Config{Keys: keys, Servers: map[string]schema.Server{}, Agents: map[string]schema.Agent{"nova": {Servers: map[string]schema.Grant{}}}}}
	for _, name := range servers {
		b.config.Servers[name], b.config.Agents["nova"].Servers[name] = schema.Server{Command: name}, schema.Grant{}
	}
	judge, errJudge := policy.Compile(b.config.PolicyOf("nova"))
	redactor, errRedactor := redact.New(redact.Options{})
	if errJudge != nil || errRedactor != nil {
		t.Fatal(errJudge, errRedactor)
	}
	terms := &gate.Terms{Judge: judge, Redactor: func() *redact.Redactor { return redactor }}
	b.Gateway = New(Options{Audit: unaudited{}, Log: slog.New(slog.DiscardHandler), Open: func(target bridge.Target) *gate.Gate {
		return gate.New(gate.Options{
			Agent: target.Agent, Server: target.Server, Lane: target.Lane, Client: target.Client, Audit: unaudited{}, Listed: func(lockfile.Tools) {},
			Terms: func() (*gate.Terms, error) { return terms, nil },
			Connect: func(client wire.Peer) wire.Pipe {
				s := &server{client: client, ready: time.Now()}
				if target.Server == "slow" {
					s.ready = s.ready.Add(time.Minute)
				}
				b.mu.Lock()
				defer b.mu.Unlock()
				b.started = append(b.started, s)
				return s
			},
		})
	}})
	t.Cleanup(b.Close)
	b.apply()
	return b
}

func (b *bench) apply() {
	secrets := schema.SecretValues{}
	for _, key := range b.config.Keys {
		secrets[key.Secret] = key.Secret
	}
	b.Update(&b.config, secrets)
}

func agentKey() map[string]schema.Key {
	return map[string]schema.Key{"k": {Secret: "k", Agent: "nova", Rate: schema.Rate{Requests: new(0)}}}
}

// A visit is a request that may still be open.
type visit struct {
	*httptest.ResponseRecorder
	leave context.CancelFunc
	done  chan struct{}
}

func (b *bench) visit(method, path, body string, headers ...string) *visit {
	return b.visitWith(method, path, strings.NewReader(body), headers...)
}

func (b *bench) visitWith(method, path string, body io.Reader, headers ...string) *visit {
	ctx, cancel := context.WithCancel(b.t.Context())
	v := &visit{httptest.NewRecorder(), cancel, make(chan struct{})}
	r := httptest.NewRequestWithContext(ctx, method, "http://localhost"+path, body)
	r.Header.Set("Authorization", "Bearer k")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	go func() {
		defer close(v.done)
		b.ServeHTTP(v, r)
	}()
	synctest.Wait()
	return v
}

// text ends the visit, and returns what it got.
func (v *visit) text() string {
	synctest.Wait()
	v.leave()
	<-v.done
	return v.Body.String()
}

func (b *bench) ask(path, session, method, params string) *visit {
	v := b.visit("POST", path, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params), headerSession, session)
	<-v.done
	return v
}

func (b *bench) session(path string) string {
	return b.ask(path, "", wire.MethodInitialize, `{"protocolVersion":"2025-11-25"}`).Header().Get(headerSession)
}

func lastEventID(text string) string {
	return strings.Fields(text[strings.LastIndex(text, "\nid: "):])[1]
}

func TestAFeedKeepsWhatWasMissedWithinLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, agentKey())
		resume := func(id string) *visit { return b.visit("GET", "/mcp/v1/stream", "", "Last-Event-ID", id) }
		first := resume("")
		time.Sleep(2 * feedLifetime)
		b.Publish("other", []byte(`"not ours"`))
		b.Publish("nova", []byte("{\n}"))
		text := first.text()
		if !strings.Contains(text, ": heartbeat\n") || !strings.HasSuffix(text, "data: { }\n\n") || strings.Contains(text, "not ours") {
			t.Fatalf("got %s", text)
		}
		id := lastEventID(text)
		for range maxEvents {
			b.Publish("nova", []byte(`1`))
		}
		if n := strings.Count(resume(id).text(), "data: 1\n"); n != maxEvents {
			t.Errorf("replayed %d events", n)
		}
		b.Publish("nova", []byte(`1`))
		if late := resume(id); late.Code != http.StatusGone {
			t.Errorf("too far behind: %d %s", late.Code, late.text())
		}

		reader := resume("")
		for range 3 {
			b.Publish("nova", rawjson.Quote(strings.Repeat("x", keptBytes/2)))
			synctest.Wait()
		}
		id = lastEventID(reader.text())
		if late := resume(strings.Replace(id, ":3", ":0", 1)); late.Code != http.StatusGone {
			t.Errorf("over the byte cap: %d", late.Code)
		}
		time.Sleep(feedLifetime + sweepInterval)
		if expired := resume(id); expired.Code != http.StatusForbidden {
			t.Errorf("an idle stream: %d", expired.Code)
		}
		for range maxFeeds {
			resume("")
		}
		if extra := resume(""); extra.Code != http.StatusTooManyRequests {
			t.Errorf("one stream too many: %d", extra.Code)
		}
	})
}

func TestASlowReaderIsCutOff(t *testing.T) {
	o, large := newOutbox(nil), wire.NewNotification("m", rawjson.Quote(strings.Repeat("x", maxBacklog)))
	if !o.offer(large) || o.offer(large) {
		t.Error("the backlog has no limit, or takes no large message")
	}
}

func TestKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, map[string]schema.Key{
			"k":     {Secret: "k", Agent: "nova", Expires: time.Now().Add(time.Hour).Format(time.RFC3339)},
			"ann":   {Secret: "ann", Role: schema.RoleManager},
			"twin1": {Secret: "twin", Role: schema.RoleAdmin}, "twin2": {Secret: "twin", Role: schema.RoleMember},
			"unset": {Role: schema.RoleAdmin},
		})
		for _, c := range []struct {
			key  string
			role schema.Role
			want bool
		}{{"ann", schema.RoleMember, true}, {"ann", schema.RoleManager, true}, {"ann", schema.RoleAdmin, false}, {"k", schema.RoleMember, false}, {"twin", schema.RoleMember, false}, {"", schema.RoleMember, false}} {
			r := httptest.NewRequest("GET", "http://localhost/", nil)
			r.Header.Set("Authorization", "Bearer "+c.key)
			if _, err := b.Authorize(r, c.role); (err == nil) != c.want {
				t.Errorf("%q as %s: %v", c.key, c.role, err)
			}
		}
		if v := b.visit("GET", "/mcp/v1/stream", "", "Authorization", "Bearer ann"); v.Code != http.StatusForbidden {
			t.Errorf("a person reached a stream: %d", v.Code)
		}

		time.Sleep(time.Minute)
		stream := b.visit("GET", "/mcp/v1/stream", "")
		for range 59 {
			b.session("/mcp")
		}
		b.apply() // refills nothing
		if v := b.ask("/mcp", "", wire.MethodInitialize, `{}`); v.Code != http.StatusTooManyRequests || v.Header().Get("Retry-After") != "1" {
			t.Errorf("the 61st request: %d %v", v.Code, v.Header())
		}
		if time.Sleep(time.Second); b.session("/mcp") == "" {
			t.Error("the bucket does not refill")
		}
		<-stream.done
		if v := b.visit("GET", "/mcp/v1/stream", ""); v.Code != http.StatusUnauthorized {
			t.Errorf("an expired key: %d", v.Code)
		}
	})
}

func TestAnIdleServerStopsAndComesBackAsItWas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, agentKey(), "up")
		session := b.session("/mcp")
		b.ask("/mcp", session, wire.MethodSetLogLevel, `{"level":"error"}`)
		if len(b.started) != 0 {
			t.Fatal("a server started before it was needed")
		}
		stream := b.visit("GET", "/mcp", "", headerSession, session)
		b.ask("/mcp", session, wire.MethodListTools, `{}`)
		time.Sleep(2 * upstreamLifetime)
		if _, closed := b.started[0].state(); closed {
			t.Error("a server stopped while its client listened")
		}
		stream.text()
		time.Sleep(upstreamLifetime + sweepInterval)
		b.ask("/mcp", session, wire.MethodListTools, `{}`)
		_, closed := b.started[0].state()
		if methods, _ := b.started[1].state(); !closed || methods != "initialize logging/setLevel tools/list" {
			t.Errorf("closed: %v; the next was sent %s", closed, methods)
		}
		b.visit("DELETE", "/mcp", "", headerSession, session)
		if _, closed := b.started[1].state(); !closed || b.ask("/mcp", session, wire.MethodPing, `{}`).Code != http.StatusNotFound {
			t.Error("a session or its server outlived DELETE")
		}
	})
}

func TestASlowServerHidesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := agentKey()
		keys["other"] = schema.Key{Secret: "other", Agent: "nova"}
		b := newBench(t, keys, "slow", "up")
		var failing []string
		b.Changed = func(key string) { failing = append(failing, key) }
		session := b.session("/mcp")
		stream := b.visit("GET", "/mcp", "", headerSession, session)
		listed := []byte(b.ask("/mcp", session, wire.MethodListTools, `{}`).text())
		name := publicName("up__", oddName)
		if got := string(rawjson.Get(listed, "result", "tools")); got != `[{"name":"`+name+`"}]` || rawjson.Get(listed, "result", wire.Meta, metaUnavailable, "slow") == nil {
			t.Errorf("listed %s", listed)
		}
		other := []string{"Authorization", "Bearer other"}
		other = append(other, headerSession, b.visit("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}`, other...).Header().Get(headerSession))
		if again := b.visit("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, other...).text(); !strings.Contains(again, metaUnavailable) {
			t.Errorf("a late server held up the next list too, which got %q", again)
		}
		if _, err := b.Recheck(t.Context(), "nova/slow"); !errors.Is(err, errTooSlow) || !slices.Equal(failing, []string{"nova/slow"}) {
			t.Errorf("failing: %q, with %v", failing, err)
		}
		time.Sleep(time.Minute)
		for _, stream := range []*visit{stream, b.visit("GET", "/mcp", "", other...)} {
			if !strings.Contains(stream.text(), wire.NotifyToolsChanged) {
				t.Error("the late server was not announced")
			}
		}
		time.Sleep(upstreamLifetime + sweepInterval) // so that nothing remembers the name
		if got := b.ask("/mcp/v1/call", "", wire.MethodCallTool, `{"name":"`+name+`"}`).text(); !strings.Contains(got, oddName) {
			t.Errorf("called %s", got)
		}
	})
}

func TestPublicNamesAreLegalAndDistinct(t *testing.T) {
	long, seen := strings.Repeat("x", 100), map[string]bool{}
	for _, name := range []string{"a.b", "a:b", "a_b", "工具", long + "1", long + "2"} {
		public := publicName("up__", name)
		if seen[public] || len(public) > maxName || strings.ContainsFunc(public, isNotNameRune) || looksChanged(public) != (name != "a_b") {
			t.Errorf("%q is %q", name, public)
		}
		seen[public] = true
	}
}

func TestAServerWithTheLongestNameHasLegalTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, agentKey(), strings.Repeat("s", 63)+"1", strings.Repeat("s", 63)+"2")
		listed := []byte(b.ask("/mcp", b.session("/mcp"), wire.MethodListTools, `{}`).text())
		tools := slices.Collect(rawjson.Elements(rawjson.Get(listed, "result", "tools")))
		if len(tools) != 2 {
			t.Fatalf("listed %s", listed)
		}
		for _, tool := range tools {
			got := b.ask("/mcp/v1/call", "", wire.MethodCallTool, string(tool)).text()
			if len(rawjson.GetText(tool, "name")) > maxName || !strings.Contains(got, oddName) {
				t.Errorf("calling %s gave %s", tool, got)
			}
		}
	})
}

func TestSessionsThatShareAServerHearOnlyWhatIsTheirs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const path, note = "/mcp/servers/up", `{"uri":"test://note"}`
		b := newBench(t, agentKey(), "up")
		stays, leaves := b.session(path), b.session(path)
		b.ask(path, stays, wire.MethodSubscribe, note)
		b.ask(path, leaves, wire.MethodSubscribe, note)
		b.ask(path, leaves, wire.MethodUnsubscribe, note)
		for _, method := range []string{wire.NotifyResourceUpdated, wire.NotifyLog, wire.NotifyPromptsChanged} {
			b.started[0].client.Notify(wire.NewNotification(method, []byte(note)))
		}
		for session, want := range map[string]int{stays: 2, leaves: 1} {
			if got := b.visit("GET", path, "", headerSession, session).text(); strings.Count(got, "data: ") != want {
				t.Errorf("want %d messages, got %s", want, got)
			}
		}
		if methods, _ := b.started[0].state(); len(b.started) != 1 || strings.Contains(methods, wire.MethodUnsubscribe) {
			t.Errorf("%d servers, sent %s", len(b.started), methods)
		}

		merged := b.session("/mcp")
		b.ask("/mcp", merged, wire.MethodSubscribe, note)
		b.ask("/mcp", merged, wire.MethodSetLogLevel, `{"level":"error"}`)
		if methods, _ := b.started[len(b.started)-1].state(); len(b.started) != 2 || !strings.Contains(methods, wire.MethodSubscribe) {
			t.Errorf("a session that wants logs has %d servers, the last sent %s", len(b.started), methods)
		}
	})
}

func TestARemovedKeyDoesNotInviteARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, agentKey(), "slow")
		call := b.visit("POST", "/mcp", `{"jsonrpc":"2.0","id":1,"method":"prompts/get","params":{"name":"slow__p"}}`, headerSession, b.session("/mcp"))
		b.config.Keys = nil
		b.apply()
		if <-call.done; call.Code != http.StatusForbidden || !strings.Contains(call.text(), "unknown") {
			t.Errorf("got %d %s", call.Code, call.text())
		}
	})
}

func TestACancelledCallGetsNoReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, agentKey(), "slow")
		session := b.session("/mcp")
		const get = `{"jsonrpc":"2.0","id":1,"method":"prompts/get","params":{"name":"slow__p"}}`
		call := b.visit("POST", "/mcp", get, headerSession, session, "Accept", "text/event-stream")
		if twin := b.visit("POST", "/mcp", get, headerSession, session); twin.Code != http.StatusBadRequest {
			t.Errorf("a second request with that id: %d", twin.Code)
		}
		b.visit("POST", "/mcp", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, headerSession, session)
		if <-call.done; strings.Contains(call.text(), "data: ") {
			t.Errorf("got %s", call.text())
		}
	})
}
