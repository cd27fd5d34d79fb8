package remote_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/bridge/remote"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
)

const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`

// An exchange is one HTTP request as the scripted server sees it.
type exchange struct {
	http.ResponseWriter
	*http.Request
	message *wire.Message // empty unless the request had a body
}

func (x exchange) set(name, value string) { x.ResponseWriter.Header().Set(name, value) }
func (x exchange) get(name string) string { return x.Request.Header.Get(name) }

// label is the JSON-RPC method, "reply", or the HTTP method.
func (x exchange) label() string {
	switch {
	case x.message.Method != "":
		return x.message.Method
	case x.message.ID != nil:
		return "reply"
	}
	return x.Method
}

func (x exchange) answer(status int, mediaType, body string) {
	x.set("Content-Type", mediaType)
	x.WriteHeader(status)
	fmt.Fprint(x.ResponseWriter, strings.ReplaceAll(body, "$id", string(x.message.ID)))
}

func (x exchange) result(result string) {
	x.answer(http.StatusOK, "application/json; charset=utf-8", `{"jsonrpc":"2.0","id":$id,"result":`+result+`}`)
}

func (x exchange) events(stream string) {
	x.set("Content-Type", "text/event-stream")
	fmt.Fprint(x.ResponseWriter, strings.ReplaceAll(stream, "$id", string(x.message.ID)))
	x.ResponseWriter.(http.Flusher).Flush()
}

func (x exchange) hang() { <-x.Context().Done() }

// A script handles requests by label. The rest get the answers of a plain server of the older era.
type script map[string]func(exchange)

// A fixture is a pipe to a scripted server over in-memory connections, so that it can run on synctest's clock.
type fixture struct {
	wire.Nobody
	t       *testing.T
	options remote.Options
	pipe    wire.Pipe
	conns   chan net.Conn
	down    bool

	mu       sync.Mutex
	seen     []exchange
	notified []string
}

func run(t *testing.T, name string, handlers script, test func(f *fixture)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{t: t, conns: make(chan net.Conn)}
			f.options = remote.Options{Name: "up", Client: f, Secrets: schema.SecretValues{"key": "s3cret"}}
			f.options.Server.URL = schema.Value{Secret: "key", Format: "http://localhost/mcp/{}"}
			server := &http.Server{Handler: f.handler(handlers)}
			go func() { _ = server.Serve(f) }()
			defer server.Close()
			defer time.Sleep(time.Minute) // a pipe whose session is lost closes in the background
			defer func() { f.connect().Close() }()
			test(f)
		})
	})
}

func (f *fixture) handler(handlers script) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		x := exchange{w, r, &wire.Message{}}
		if m, err := wire.Parse(body); err == nil {
			x.message = m
		}
		f.mu.Lock()
		f.seen = append(f.seen, x)
		f.mu.Unlock()
		switch handle := handlers[x.label()]; {
		case handle != nil:
			handle(x)
		case x.label() == wire.MethodInitialize:
			x.set("Mcp-Session-Id", "one")
			x.result(`{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}`)
		case x.message.IsRequest():
			x.result("{}")
		case r.Method == http.MethodPost:
			w.WriteHeader(http.StatusAccepted)
		default:
			w.WriteHeader(http.StatusMethodNotAllowed)
		}
	}
}

func (f *fixture) Accept() (net.Conn, error) {
	if conn, open := <-f.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (f *fixture) Close() error   { close(f.conns); return nil }
func (f *fixture) Addr() net.Addr { return &net.TCPAddr{} }

func (f *fixture) Notify(m *wire.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notified = append(f.notified, m.Method)
}

func (f *fixture) connect() wire.Pipe {
	if f.pipe != nil {
		return f.pipe
	}
	var err error
	f.options.HTTP, err = egress.NewClient(egress.Options{
		URL: "http://localhost", Proxy: schema.NoProxy,
		Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.IPv6Loopback()}, nil
		},
		Dial: func(context.Context, string, string) (net.Conn, error) {
			if f.down {
				return nil, errors.New("connection refused")
			}
			ours, theirs := net.Pipe()
			f.conns <- theirs
			return ours, nil
		},
	})
	if err == nil {
		f.pipe, err = remote.Dial(f.options)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	return f.pipe
}

func (f *fixture) ask(method, params string) *wire.Message {
	return wire.RoundTrip(f.t.Context(), f.connect(), wire.NewRequest(method, []byte(params)), f)
}

func (f *fixture) call() *wire.Message { return f.ask(wire.MethodCallTool, `{"name":"echo"}`) }

func (f *fixture) handshake(capabilities string) {
	f.t.Helper()
	f.succeeds(f.ask(wire.MethodInitialize, `{"capabilities":`+capabilities+`}`))
	f.pipe.Notify(wire.NewNotification(wire.NotifyInitialized, nil))
}

// requests returns those seen under a label, once all is at rest.
func (f *fixture) requests(label string) []exchange {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.seen), func(x exchange) bool { return x.label() != label })
}

// headers lists one header of each request with that label, joined by "|".
func (f *fixture) headers(label, name string) string {
	var values []string
	for _, x := range f.requests(label) {
		values = append(values, x.get(name))
	}
	return strings.Join(values, "|")
}

func (f *fixture) notifications() string {
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.notified, " ")
}

func (f *fixture) equal(got, want any) {
	f.t.Helper()
	if got != want {
		f.t.Errorf("got %v, want %v", got, want)
	}
}

func (f *fixture) succeeds(reply *wire.Message) {
	f.t.Helper()
	if err := reply.Err(); err != nil {
		f.t.Fatal(err)
	}
}

// fails demands a short error with that text, no secret, and exactly those marks.
func (f *fixture) fails(reply *wire.Message, want string, marks ...error) {
	f.t.Helper()
	err := reply.Err()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") || strings.Contains(err.Error(), "<") || len(err.Error()) > 400 {
		f.t.Fatalf("got %v, want an error with %q", err, want)
	}
	for _, mark := range []error{wire.ErrNotRun, wire.ErrConnectionLost} {
		if errors.Is(err, mark) != slices.Contains(marks, mark) {
			f.t.Errorf("%v: marked %q is %t", err, mark, errors.Is(err, mark))
		}
	}
}
