package remote_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
)

const firstReply = `data: {"id":"dc-2","result":{}}` + "\n\n" // to the request after initialize

func TestResume(t *testing.T) {
	events := func(stream string) func(exchange) { return func(x exchange) { x.events(stream) } }
	status := func(code int) func(exchange) { return func(x exchange) { x.WriteHeader(code) } }
	for name, test := range map[string]struct {
		stream  string
		resume  func(exchange)
		resumes int
		took    time.Duration
		failure string
	}{
		"after a second":           {"id: a\n\n", events(firstReply), 1, time.Second, ""},
		"as the server asks":       {"id: a\nretry: 300\n\n", events(firstReply), 1, 300 * time.Millisecond, ""},
		"after 30 s at most":       {"id: a\nretry: 999000\n\n", events(firstReply), 1, 30 * time.Second, ""},
		"5 times with no event":    {"id: a\n\n", events(": hello\n\n"), 5, 31 * time.Second, "5 tries"},
		"5 times in an outage":     {"id: a\n\n", status(503), 5, 31 * time.Second, "5 tries"},
		"20 times in all":          {"id: a\n\n", func(x exchange) { x.events("id: " + x.get("Last-Event-ID") + "a\n\n") }, 20, 20 * time.Second, "20 tries"},
		"not after 401":            {"id: a\n\n", status(401), 1, time.Second, "401"},
		"not after 403":            {"id: a\n\n", status(403), 1, time.Second, "403"},
		"not after 404":            {"id: a\n\n", status(404), 1, time.Second, "404"},
		"not after 405":            {"id: a\n\n", status(405), 1, time.Second, "405"},
		"not after a page":         {"id: a\n\n", status(200), 1, time.Second, "no event stream"},
		"not with no id":           {logLine, nil, 0, 0, "closed the connection"},
		"not past an unnumbered":   {"id: a\n\n" + logLine, nil, 0, 0, "closed the connection"},
		"not from a half-read one": {"id: a\n\nid: b\ndata: {", events(firstReply), 1, time.Second, ""},
	} {
		run(t, name, script{toolsCall: events(test.stream), "GET": test.resume}, func(f *fixture) {
			start := time.Now()
			f.handshake("{}")
			if reply := f.call(); test.failure == "" {
				f.succeeds(reply)
				f.equal(f.headers("GET", "Last-Event-ID")+f.headers("GET", "Mcp-Session-Id"), "aone")
			} else {
				f.fails(reply, test.failure)
				f.fails(reply, unknown)
			}
			f.equal(time.Since(start), test.took)
			f.equal(len(f.requests("GET")), test.resumes)
			f.equal(len(f.requests(toolsCall)), 1)
		})
	}
	run(t, "not in the newer era", script{toolsCall: events("id: a\n\n")}, func(f *fixture) {
		f.fails(f.ask(toolsCall, "{"+modernMeta+"}"), unknown)
		f.equal(len(f.requests("GET")), 0)
	})
}

func TestServerStream(t *testing.T) {
	for _, test := range []struct {
		client, server string
		declared       *bool
		opens          int
	}{
		{`{}`, `{"tools":{"listChanged":false}}`, nil, 0},
		{`{"elicitation":{}}`, `{}`, nil, 1},
		{`{"sampling":{}}`, `{}`, nil, 1},
		{`{"roots":{}}`, `{}`, nil, 1},
		{`{}`, `{"events":{"listChanged":true}}`, nil, 1},
		{`{}`, `{"resources":{"subscribe":true}}`, nil, 1},
		{`{}`, `{}`, new(true), 1},
		{`{"roots":{}}`, `{}`, new(false), 0},
	} {
		run(t, "opens when it is of use, and stops on 405", script{
			wire.MethodInitialize: func(x exchange) { x.result(`{"capabilities":` + test.server + `}`) },
		}, func(f *fixture) {
			f.options.Server.ServerStream = test.declared
			f.handshake(test.client)
			time.Sleep(time.Hour)
			f.equal(len(f.requests("GET")), test.opens)
		})
	}

	var opened atomic.Int32
	run(t, "reopens where it left off, ever more slowly, and stops on 404", script{"GET": func(x exchange) {
		switch n := opened.Add(1); {
		case n == 1:
			x.events("id: a\n" + logLine)
		case n < 9:
			x.WriteHeader(http.StatusNotAcceptable)
		default:
			x.WriteHeader(http.StatusNotFound)
		}
	}}, func(f *fixture) {
		f.handshake(`{"roots":{}}`)
		for i, seconds := range []time.Duration{1, 2, 4, 8, 16, 30, 30, 30} {
			time.Sleep(seconds*time.Second - time.Millisecond)
			f.equal(len(f.requests("GET")), i+1)
			time.Sleep(time.Millisecond)
			f.equal(len(f.requests("GET")), i+2)
		}
		time.Sleep(time.Hour)
		f.equal(f.headers("GET", "Last-Event-ID"), strings.Repeat("|a", 8))
		f.equal(f.notifications(), wire.NotifyLog)
		f.succeeds(f.call())
	})
	run(t, "one that never answers holds up no call for long", script{"GET": exchange.hang}, func(f *fixture) {
		start := time.Now()
		f.handshake(`{"roots":{}}`)
		f.succeeds(f.call())
		f.equal(time.Since(start), 250*time.Millisecond)
	})
}

// sseServer speaks the transport of 2024-11-05. A call to "quit" ends its stream.
func sseServer(endpoint string) script {
	var replies chan string
	post := func(x exchange) {
		if x.URL.Path != "/messages" {
			x.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		x.WriteHeader(http.StatusAccepted)
		if strings.Contains(string(x.message.Params), "quit") {
			close(replies)
		} else {
			replies <- fmt.Sprintf("event: message\ndata: {\"id\":%s,\"result\":{\"query\":%q}}\n\n", x.message.ID, x.URL.RawQuery)
		}
	}
	return script{wire.MethodInitialize: post, toolsCall: post, "GET": func(x exchange) {
		replies = make(chan string)
		for next, open := "event: endpoint\ndata: "+endpoint+"\n\n", true; open; {
			x.events(next)
			select {
			case next, open = <-replies:
			case <-x.Context().Done():
				return
			}
		}
	}}
}

func TestHTTPWithSSE(t *testing.T) {
	for _, transport := range []schema.Transport{"", schema.TransportSSE} {
		run(t, "transport "+string(transport), sseServer("/messages?session=1"), func(f *fixture) {
			f.options.Server.Transport = transport
			f.handshake(`{"roots":{}}`)
			time.Sleep(time.Hour)
			f.equal(string(f.call().Result), `{"query":"session=1"}`)
			f.equal(len(f.requests("GET")), 1)
			f.fails(f.ask(toolsCall, `{"name":"quit"}`), unknown, wire.ErrConnectionLost)
			f.fails(f.call(), "ended its event stream", wire.ErrConnectionLost, wire.ErrNotRun)
		})
	}
	run(t, "says so if only its stream asks for a sign-in", script{
		wire.MethodInitialize: func(x exchange) { x.WriteHeader(http.StatusNotFound) },
		"GET":                 func(x exchange) { x.WriteHeader(http.StatusUnauthorized) },
	}, func(f *fixture) {
		f.options.Server.Auth.Bearer = schema.Value{Secret: "key"}
		f.fails(f.ask(wire.MethodInitialize, "{}"), `refused secret "key"`, wire.ErrNotRun)
	})
	run(t, "is not tried when http is declared", sseServer("/messages"), func(f *fixture) {
		f.options.Server.Transport = schema.TransportHTTP
		f.fails(f.ask(wire.MethodInitialize, "{}"), "HTTP 405")
	})
	run(t, "is not probed, and posts to no other origin", sseServer("http://localhost:1/messages"), func(f *fixture) {
		f.options.Server.Transport = schema.TransportSSE
		f.equal(f.ask(wire.MethodDiscover, "{"+modernMeta+"}").Code(), wire.CodeMethodNotFound)
		f.fails(f.ask(wire.MethodInitialize, "{}"), "another origin", wire.ErrNotRun)
		f.equal(len(f.requests(wire.MethodDiscover))+len(f.requests(wire.MethodInitialize)), 0)
	})
}
