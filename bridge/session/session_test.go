package session_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	modernParams = `{` + modernMeta + `}`
	modernSlow   = `{"name":"slow",` + modernMeta + `}`
)

func run(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestASharedEraPassesThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, session.Options{}, legacyServer)
		if s.Notify(wire.NewNotification(wire.NotifyRootsChanged, nil)); len(s.started()) != 0 {
			t.Fatal("dialled before any request")
		}
		welcome := s.call(t, wire.MethodInitialize, hello)
		s.Notify(wire.NewNotification(wire.NotifyInitialized, nil))
		const line = `{ "id":7,"method":"x/y", "params":{"n":9007199254740993},"extra":1}`
		request, _ := wire.Parse([]byte(line))
		wire.RoundTrip(t.Context(), s, request, wire.Nobody{})
		got := &s.started()[0].got
		got.wantMethods(t, "initialize initialized x/y")
		if string(got.all()[0].Params) != hello || welcome != legacyWelcome || string(got.last().Bytes()) != line {
			t.Errorf("changed on the way: %s %s %s", got.all()[0].Params, welcome, got.last().Bytes())
		}
	})
}

func TestFindingTheEra(t *testing.T) {
	onProbe := func(react func(*process, *wire.Message)) func(*process, *wire.Message) {
		return func(p *process, m *wire.Message) {
			if m.Method == wire.MethodDiscover {
				react(p, m)
			} else {
				legacyServer(p, m)
			}
		}
	}
	const legacy = "initialize initialized tools/list"
	for name, c := range map[string]struct {
		script func(*process, *wire.Message)
		pinned schema.Era
		want   []string // what each process is sent
	}{
		"an error":           {script: legacyServer, want: []string{"server/discover " + legacy}},
		"a result":           {script: onProbe(func(p *process, m *wire.Message) { p.answer(m, `{}`) }), want: []string{"server/discover " + legacy}},
		"only old revisions": {script: onProbe(func(p *process, m *wire.Message) { p.answer(m, `{"supportedVersions":["2025-11-25"]}`) }), want: []string{"server/discover " + legacy}},
		"silence":            {script: onProbe(func(*process, *wire.Message) {}), want: []string{"server/discover " + legacy}},
		"an exit":            {script: onProbe(func(p *process, _ *wire.Message) { p.exit() }), want: []string{"server/discover", legacy}},
		"a stall": {script: func(p *process, m *wire.Message) {
			if p.got.messages[0].Method != wire.MethodDiscover {
				legacyServer(p, m)
			}
		}, want: []string{"server/discover initialize", legacy}},
		"pinned": {script: legacyServer, pinned: schema.EraLegacy, want: []string{legacy}},
		"modern": {script: modernServer, want: []string{"server/discover tools/list"}},
		"modern and slow to start": {script: func(p *process, m *wire.Message) {
			time.AfterFunc(5*time.Second, func() { modernServer(p, m) })
		}, want: []string{"server/discover initialize", "server/discover tools/list"}},
	} {
		run(t, name, func(t *testing.T) {
			s := newStage(t, session.Options{Era: c.pinned}, c.script)
			if result := s.call(t, wire.MethodListTools, modernParams); !strings.Contains(result, `"resultType":"complete"`) {
				t.Errorf("got %s", result)
			}
			if len(s.started()) != len(c.want) {
				t.Fatalf("started %d processes", len(s.started()))
			}
			for i, p := range s.started() {
				p.got.wantMethods(t, c.want[i])
			}
			s.started()[len(c.want)-1].exit()
			s.call(t, wire.MethodListTools, modernParams)
			if last := c.want[len(c.want)-1]; strings.HasSuffix(last, legacy) {
				s.started()[len(c.want)].got.wantMethods(t, legacy) // remembered
			}
		})
	}
}

func TestProbingBeforeALegacyClientsHandshake(t *testing.T) {
	for versions, want := range map[string]string{
		`["2026-07-28"]`:              "server/discover",
		`["2026-07-28","2025-11-25"]`: "server/discover initialize initialized",
	} {
		run(t, versions, func(t *testing.T) {
			s := newStage(t, session.Options{Probe: true}, func(p *process, m *wire.Message) {
				if m.Method == wire.MethodDiscover {
					p.answer(m, `{"supportedVersions":`+versions+`}`)
				} else {
					legacyServer(p, m)
				}
			})
			s.call(t, wire.MethodInitialize, hello)
			s.started()[0].got.wantMethods(t, want)
		})
	}
}

func TestALegacyClientReachesAModernServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, session.Options{}, func(p *process, m *wire.Message) {
			switch m.Method {
			case wire.MethodListTools:
				p.answer(m, `{"resultType":"complete","ttlMs":5,"tools":[{"name":"a","outputSchema":{"type":"array"}}],"cacheScope":"public"}`)
			case wire.MethodReadResource:
				p.Receive(wire.NewError(m, &wire.Error{Code: wire.CodeInvalidParams, Data: []byte(`{"uri":"x"}`)}))
			case wire.MethodCallTool:
				p.answer(m, `{"resultType":"input_required","requestState":"again"}`)
			default:
				modernServer(p, m)
			}
		})
		s.call(t, wire.MethodInitialize, hello)
		s.call(t, wire.MethodPing, `{}`)
		s.call(t, wire.MethodSetLogLevel, `{"level":"error"}`)
		if got := s.call(t, wire.MethodListTools, `{}`); got != `{"tools":[{"name":"a"}]}` {
			t.Errorf("got %s", got)
		}
		got := &s.started()[0].got
		got.wantMethods(t, "initialize server/discover subscriptions/listen tools/list")
		if meta := rawjson.Get(got.last().Params, wire.Meta); rawjson.GetText(meta, wire.MetaLogLevel) != "error" || rawjson.GetText(meta, wire.MetaClientInfo, "name") != "c" {
			t.Errorf("sent %s", meta)
		}
		if code := s.send(wire.MethodReadResource, `{"uri":"x"}`).last().Code(); code != -32002 {
			t.Errorf("a missing resource is %d", code)
		}
		if _, err := wire.Call(t.Context(), s, wire.MethodCallTool, nil); err == nil || !strings.Contains(err.Error(), "without finishing") {
			t.Errorf("endless rounds ended with %v", err)
		}
	})
}

func TestAClientMayFallBackToInitialize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, session.Options{}, legacyServer)
		s.call(t, wire.MethodDiscover, modernParams)
		s.call(t, wire.MethodInitialize, hello)
		if all := s.started(); len(all) != 2 || !all[0].closed || string(all[1].got.all()[0].Params) != hello {
			t.Errorf("the server did not get the client's own handshake")
		}
		s.client.wantMethods(t, "")
	})
}

func TestALostConnection(t *testing.T) {
	run(t, "is replaced with all that was set up", func(t *testing.T) {
		s := newStage(t, session.Options{}, legacyServer)
		s.call(t, wire.MethodInitialize, hello)
		s.call(t, wire.MethodSetLogLevel, `{"level":"error"}`)
		s.call(t, wire.MethodSubscribe, `{"uri":"kept"}`)
		s.call(t, wire.MethodSubscribe, `{"uri":"dropped"}`)
		s.call(t, wire.MethodUnsubscribe, `{"uri":"dropped"}`)
		s.started()[0].exit()
		time.Sleep(20 * time.Second) // with no request to show it
		s.started()[1].got.wantMethods(t, "initialize initialized logging/setLevel resources/subscribe")
		s.client.wantMethods(t, "tools/list_changed resources/list_changed resources/updated")
	})
	run(t, "resends a read but not a call", func(t *testing.T) {
		s := newStage(t, session.Options{}, legacyServer)
		call := s.send(wire.MethodCallTool, `{"name":"slow"}`)
		s.send(wire.MethodGetPrompt, `{"name":"slow"}`)
		s.started()[0].exit()
		s.started()[1].got.wantMethods(t, "initialize initialized prompts/get")
		if call.last().Error == nil {
			t.Error("the call did not fail")
		}
	})
	run(t, "resends a call that did not run", func(t *testing.T) {
		s := newStage(t, session.Options{}, legacyServer)
		s.call(t, wire.MethodPing, `{}`)
		s.started()[0].exit()
		s.call(t, wire.MethodCallTool, `{"name":"quick"}`)
	})
	run(t, "starts no storm", func(t *testing.T) {
		s := newStage(t, session.Options{}, func(p *process, _ *wire.Message) { p.exit() })
		for start := time.Now(); time.Since(start) < 10*time.Second && len(s.started()) < 100; {
			if _, err := wire.Call(t.Context(), s, wire.MethodListTools, nil); err == nil || err.Error() != "exit status 1" {
				t.Fatalf("got %v", err)
			}
		}
		if n := len(s.started()); n > 40 {
			t.Errorf("started %d processes in 10 seconds", n)
		}
	})
}

func TestCallsFinishOnTheOldConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, session.Options{}, legacyServer)
		call := s.send(wire.MethodCallTool, `{"name":"slow"}`)
		s.Reconnect()
		s.call(t, wire.MethodPing, `{}`)
		old := s.started()[0]
		old.answer(old.got.last(), `"late"`)
		if string(call.last().Result) != `"late"` || !old.closed {
			t.Errorf("got %s; closed: %v", call.last().Bytes(), old.closed)
		}
		s.started()[1].got.wantMethods(t, "initialize initialized ping")
	})
}

func TestAClientGoesOnAfterSigningIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var signedIn atomic.Bool
		s := newStage(t, session.Options{}, func(p *process, m *wire.Message) {
			if signedIn.Load() {
				legacyServer(p, m)
			} else {
				p.Fail(m.ID, wire.Mark(errors.New("sign in"), wire.ErrNotRun))
			}
		})
		if err := s.send(wire.MethodInitialize, hello).last().Err(); err == nil || err.Error() != "sign in" {
			t.Fatalf("got %v", err)
		}
		s.started()[0].got.wantMethods(t, "initialize")
		signedIn.Store(true)
		s.call(t, wire.MethodListTools, `{}`)
		if got := s.started()[1].got.all()[0].Params; string(got) != hello {
			t.Errorf("greeted with %s", got)
		}
	})
}

func TestQueuedCallsKeepTheirOrderAndCanBeCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, session.Options{}, func(*process, *wire.Message) {})
		s.send("a", `{}`)
		s.Request(wire.NewRequest("b", nil), &log{})("")
		s.Notify(wire.NewNotification("c", nil))
		open := s.send("d", `{}`)
		p := s.started()[0]
		p.answer(p.got.last(), legacyWelcome)
		p.got.wantMethods(t, "initialize initialized a c d")
		s.Close()
		if open.wantMethods(t, "reply"); s.send("e", `{}`).last().Error == nil {
			t.Error("a closed session took a request")
		}
	})
}

func TestALegacyServersQuestions(t *testing.T) {
	ask := func(s *stage) *process {
		p := s.started()[0]
		p.Receive(wire.NewRequest(wire.MethodElicit, []byte(`{"message":"Who?"}`)))
		return p
	}
	run(t, "are answered only by the same call", func(t *testing.T) {
		s := newStage(t, session.Options{}, legacyServer)
		call := s.send(wire.MethodCallTool, modernSlow)
		p := ask(s)
		retry := rawjson.Set([]byte(modernSlow), rawjson.Get(call.last().Result, "requestState"), "requestState")
		retry = rawjson.Set(retry, []byte(`{"1":{"action":"decline"}}`), "inputResponses")
		if other := s.send(wire.MethodCallTool, string(rawjson.Set(retry, []byte(`{"a":1}`), "arguments"))); other.last().Code() != wire.CodeInvalidParams {
			t.Errorf("another call got %s", other.last().Bytes())
		}
		s.send(wire.MethodCallTool, string(retry))
		if replayed := s.send(wire.MethodCallTool, string(retry)); replayed.last().Code() != wire.CodeInvalidParams {
			t.Errorf("a replay got %s", replayed.last().Bytes())
		}
		p.got.wantMethods(t, "server/discover initialize initialized tools/call reply")
	})
	run(t, "about roots, asked too early, are asked again before the first call", func(t *testing.T) {
		s := newStage(t, session.Options{}, func(p *process, m *wire.Message) {
			if legacyServer(p, m); m.Method == wire.NotifyInitialized || m.Method == wire.NotifyRootsChanged {
				p.Receive(wire.NewRequest(wire.MethodListRoots, nil))
			}
		})
		params := rawjson.Set([]byte(modernParams), []byte(`{}`), wire.Meta, wire.MetaClientCapabilities, "roots")
		state := rawjson.Get([]byte(s.call(t, wire.MethodCallTool, string(params))), "requestState")
		time.Sleep(time.Minute)
		s.call(t, wire.MethodCallTool, string(rawjson.Set(rawjson.Set(params, state, "requestState"), []byte(`{"1":{"roots":[]}}`), "inputResponses")))
		got := &s.started()[0].got
		got.wantMethods(t, "server/discover initialize initialized reply roots/list_changed reply tools/call")
		if answer, call := got.all()[5], got.last(); string(answer.Result) != `{"roots":[]}` || string(call.Params) != `{"_meta":{}}` {
			t.Errorf("sent %s and %s", answer.Bytes(), call.Bytes())
		}
	})
	run(t, "expire", func(t *testing.T) {
		s := newStage(t, session.Options{}, legacyServer)
		s.send(wire.MethodCallTool, modernSlow)
		p := ask(s)
		time.Sleep(time.Hour)
		p.got.wantMethods(t, "server/discover initialize initialized tools/call reply cancelled")
	})
	run(t, "never reach what may be the wrong client", func(t *testing.T) {
		s := newStage(t, session.Options{Shared: true}, legacyServer)
		first, second := s.send(wire.MethodCallTool, modernSlow), s.send(wire.MethodCallTool, modernSlow)
		if p := ask(s); p.got.last().Error == nil || len(first.all())+len(second.all()) != 0 {
			t.Errorf("the server got %s", p.got.last().Bytes())
		}
	})
}

func TestALegacyServerLogsOnlyWhatAModernRequestAskedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, session.Options{}, legacyServer)
		call := s.send(wire.MethodCallTool, string(rawjson.Set([]byte(modernSlow), []byte(`"warning"`), wire.Meta, wire.MetaLogLevel)))
		p := s.started()[0]
		p.got.wantMethods(t, "server/discover initialize initialized logging/setLevel tools/call")
		p.Receive(wire.NewNotification(wire.NotifyLog, []byte(`{"level":"info"}`)))
		p.Receive(wire.NewNotification(wire.NotifyLog, []byte(`{"level":"error"}`)))
		p.Receive(wire.NewError(p.got.last(), &wire.Error{Code: -32042, Data: []byte(`{"elicitations":[{"mode":"url","elicitationId":"e"}]}`)}))
		call.wantMethods(t, "message reply")
		if got := string(rawjson.Get(call.last().Result, "inputRequests")); got != `{"0":{"method":"elicitation/create","params":{"mode":"url"}}}` {
			t.Errorf("asked %s", got)
		}
	})
}

func TestARequestIsAnsweredThoughEachConnectionDiesBeforeIt(t *testing.T) {
	var doomed atomic.Bool
	dying := func(p *process, m *wire.Message) {
		if m.Method == wire.MethodSetLogLevel && doomed.Load() {
			p.exit()
		} else {
			legacyServer(p, m)
		}
	}
	wantFailure := func(t *testing.T, s *stage, params string) {
		doomed.Store(true)
		call := s.send(wire.MethodCallTool, params)
		time.Sleep(time.Minute)
		if err := call.last().Err(); !errors.Is(err, wire.ErrNotRun) || err.Error() != "exit status 1" || len(s.started()) > 4 {
			t.Errorf("got %v after %d processes", err, len(s.started()))
		}
	}
	run(t, "of a setting that is restored", func(t *testing.T) {
		s := newStage(t, session.Options{}, dying)
		s.call(t, wire.MethodSetLogLevel, `{"level":"error"}`)
		s.started()[0].exit()
		wantFailure(t, s, `{"name":"quick"}`)
	})
	run(t, "of the log level that it asks for", func(t *testing.T) {
		wantFailure(t, newStage(t, session.Options{}, dying), string(rawjson.Set([]byte(modernParams), []byte(`"info"`), wire.Meta, wire.MetaLogLevel)))
	})
}

func TestALegacyClientsSubscriptionsToAModernServer(t *testing.T) {
	subscribed := func(t *testing.T) (*stage, *process) {
		s := newStage(t, session.Options{}, func(p *process, m *wire.Message) {
			if strings.Contains(string(m.Params), "missing") {
				p.Receive(wire.NewError(m, errors.New("no such resource")))
			} else {
				modernServer(p, m)
			}
		})
		s.call(t, wire.MethodInitialize, hello)
		s.call(t, wire.MethodSubscribe, `{"uri":"kept"}`)
		return s, s.started()[0]
	}
	listening := func(p *process) (open []*wire.Message) {
		return slices.DeleteFunc(p.got.all(), func(m *wire.Message) bool { return m.Method != wire.MethodListen || !p.Pending(m.ID) })
	}
	run(t, "outlast one that is refused", func(t *testing.T) {
		s, p := subscribed(t)
		if err := s.send(wire.MethodSubscribe, `{"uri":"missing"}`).last().Err(); err == nil {
			t.Error("the refusal was not passed on")
		}
		if open := listening(p); len(open) != 1 || !strings.Contains(string(open[0].Params), `["kept"]`) {
			t.Errorf("%d are open", len(open))
		}
		s.call(t, wire.MethodSubscribe, `{"uri":"another"}`)
	})
	run(t, "are reopened, and what may have been missed is announced", func(t *testing.T) {
		s, p := subscribed(t)
		s.client.wantMethods(t, "")
		p.Fail(listening(p)[0].ID, errors.New("the stream was cut"))
		time.Sleep(time.Minute)
		if open := listening(p); len(open) != 1 {
			t.Errorf("%d are open", len(open))
		}
		s.client.wantMethods(t, "tools/list_changed resources/list_changed resources/updated")
	})
}
