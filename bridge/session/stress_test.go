package session_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func moment() time.Duration { return rand.N[time.Duration](4) * 5 * time.Millisecond }

// flaky delays each answer of a server, exits now and then, and counts the runs of each call.
func flaky(server func(*process, *wire.Message), runs *sync.Map) func(*process, *wire.Message) {
	return func(p *process, m *wire.Message) {
		if m.Method == wire.MethodCallTool {
			count, _ := runs.LoadOrStore(rawjson.GetText(m.Params, "name"), new(atomic.Int32))
			count.(*atomic.Int32).Add(1)
		}
		time.AfterFunc(moment(), func() {
			if rand.N(25) == 0 {
				p.exit()
			} else {
				server(p, m)
			}
		})
	}
}

func TestEachCallRunsAtMostOnceAndIsAnsweredWhateverBreaks(t *testing.T) {
	for serverEra, server := range map[string]func(*process, *wire.Message){"legacy": legacyServer, "modern": modernServer} {
		for clientEra, meta := range map[string]string{"legacy": `"_meta":{}`, "modern": modernMeta} {
			run(t, clientEra+" to "+serverEra, func(t *testing.T) {
				var runs sync.Map
				s := newStage(t, session.Options{}, flaky(server, &runs))
				if clientEra == "legacy" {
					s.send(wire.MethodInitialize, hello)
					s.send(wire.MethodSetLogLevel, `{"level":"error"}`)
					s.send(wire.MethodSubscribe, `{"uri":"kept"}`)
				} else {
					s.send(wire.MethodListen, `{"notifications":{"resourceSubscriptions":["kept"]},`+meta+`}`)
				}
				var clients sync.WaitGroup
				for client := range 8 {
					clients.Go(func() { callWildly(t, s, client, meta) })
				}
				clients.Wait()
				time.Sleep(time.Minute)
				synctest.Wait()
				for name, count := range runs.Range {
					if count.(*atomic.Int32).Load() > 1 {
						t.Errorf("%s ran twice", name)
					}
				}
				all := s.started()
				for i, p := range all[:len(all)-1] {
					if !p.closed {
						t.Errorf("process %d of %d was left open", i+1, len(all))
					}
				}
			})
		}
	}
}

// callWildly makes calls one after another, and now and then cancels one or replaces the connection.
func callWildly(t *testing.T, s *stage, client int, meta string) {
	for i := range 40 {
		replies, answered := make(chan *wire.Message, 1), new(atomic.Bool)
		request := wire.NewRequest(wire.MethodCallTool, fmt.Appendf(nil, `{"name":"%d.%d",%s}`, client, i, meta))
		cancel := s.Request(request, wire.OnReply(wire.Nobody{}, func(reply *wire.Message) {
			if answered.Swap(true) {
				t.Errorf("%s was answered twice", request.Params)
				return
			}
			replies <- reply
		}))
		switch time.Sleep(moment()); rand.N(20) {
		case 0, 1:
			cancel("")
			continue
		case 2:
			s.Reconnect()
		}
		select {
		case <-replies:
		case <-time.After(time.Hour):
			t.Errorf("%s was never answered", request.Params)
		}
	}
}
