package session_test

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	hello         = `{"protocolVersion":"2025-06-18","capabilities":{"elicitation":{}},"clientInfo":{"name":"c","version":"1"}}`
	modernMeta    = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
	offered       = `{"tools":{"listChanged":true},"resources":{"subscribe":true},"logging":{}}`
	legacyWelcome = `{"protocolVersion":"2025-06-18","capabilities":` + offered + `,"serverInfo":{"name":"s","version":"1"}}`
	modernWelcome = `{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":` + offered + `}`
)

// A log collects messages. It is a Caller, and a Peer for a client.
type log struct {
	wire.Nobody
	mu       sync.Mutex
	messages []*wire.Message
}

func (l *log) Reply(m *wire.Message) { l.Notify(m) }

func (l *log) Notify(m *wire.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.messages = append(l.messages, m)
}

// all returns the messages so far, once everything has come to rest.
func (l *log) all() []*wire.Message {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.messages)
}

func (l *log) last() *wire.Message {
	if all := l.all(); len(all) > 0 {
		return all[len(all)-1]
	}
	return &wire.Message{}
}

func (l *log) wantMethods(t *testing.T, want string) {
	t.Helper()
	var methods []string
	for _, m := range l.all() {
		if methods = append(methods, strings.TrimPrefix(m.Method, "notifications/")); m.IsReply() {
			methods[len(methods)-1] = "reply"
		}
	}
	if got := strings.Join(methods, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// A process is one connection to a scripted server, with a log of what it was sent.
type process struct {
	*wire.Conn
	got    log
	closed bool
}

func (p *process) Close() error {
	p.closed = true
	p.exit()
	return nil
}

func (p *process) exit() { p.Shutdown(wire.Mark(errors.New("exit status 1"), wire.ErrConnectionLost)) }

func (p *process) answer(m *wire.Message, result string) {
	p.Receive(wire.NewResult(m, []byte(result)))
}

// legacyServer leaves a call of the tool "slow" unanswered.
func legacyServer(p *process, m *wire.Message) {
	switch {
	case !m.IsRequest() || rawjson.GetText(m.Params, "name") == "slow":
	case m.Method == wire.MethodInitialize:
		p.answer(m, legacyWelcome)
	case m.Method == wire.MethodDiscover:
		p.Receive(wire.NewError(m, errors.New("not initialized")))
	default:
		p.answer(m, `{}`)
	}
}

func modernServer(p *process, m *wire.Message) {
	switch {
	case !m.IsRequest() || rawjson.GetText(m.Params, "name") == "slow":
	case !m.IsModern():
		p.Receive(wire.NewError(m, errors.New("only 2026-07-28")))
	case m.Method == wire.MethodDiscover:
		p.answer(m, modernWelcome)
	case m.Method == wire.MethodListen:
		p.Receive(wire.NewNotification(wire.NotifyAcknowledged, rawjson.Set(m.Params, m.ID, wire.Meta, wire.MetaSubscriptionID)))
	default:
		p.answer(m, `{"resultType":"complete"}`)
	}
}

// A stage is a Session before a scripted server.
type stage struct {
	*session.Session
	client    log
	mu        sync.Mutex
	processes []*process
}

func newStage(t *testing.T, options session.Options, script func(*process, *wire.Message)) *stage {
	s := &stage{}
	options.Client = &s.client
	options.Dial = func(client wire.Peer) (wire.Pipe, error) {
		p := &process{}
		p.Conn = wire.NewConn(func(m *wire.Message) { p.got.Notify(m); script(p, m) }, client)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.processes = append(s.processes, p)
		return p, nil
	}
	s.Session = session.New(options)
	t.Cleanup(func() { s.Close() })
	return s
}

func (s *stage) started() []*process {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.processes)
}

func (s *stage) send(method, params string) *log {
	replies := &log{}
	s.Request(wire.NewRequest(method, []byte(params)), replies)
	synctest.Wait()
	return replies
}

func (s *stage) call(t *testing.T, method, params string) string {
	t.Helper()
	result, err := wire.Call(t.Context(), s, method, []byte(params))
	if err != nil {
		t.Fatalf("%s: %v", method, err)
	}
	return string(result)
}

// A linePipe is a wire.Pipe to a peer that reads and writes lines.
type linePipe struct {
	*wire.Conn
	out chan *wire.Message
	end func()
}

func newLinePipe(stream io.ReadWriteCloser, local wire.Peer) *linePipe {
	done := make(chan struct{})
	p := &linePipe{out: make(chan *wire.Message, 1000), end: sync.OnceFunc(func() { stream.Close(); close(done) })}
	p.Conn = wire.NewConn(func(m *wire.Message) { p.out <- m }, local)
	go func() {
		for {
			select {
			case m := <-p.out:
				_, _ = stream.Write(append(m.Bytes(), '\n'))
			case <-done:
				return
			}
		}
	}()
	go func() {
		for lines := bufio.NewScanner(stream); lines.Scan(); {
			if m, err := wire.Parse(slices.Clone(lines.Bytes())); err == nil {
				p.Receive(m)
			}
		}
		p.Shutdown(wire.ErrConnectionLost)
	}()
	return p
}

func (p *linePipe) Close() error {
	p.end()
	return nil
}
