package remote_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
)

const (
	toolsCall = wire.MethodCallTool
	replyLine = `data: {"jsonrpc":"2.0","id":$id,"result":{"n":9007199254740993}}` + "\n\n"
	logLine   = `data: {"jsonrpc":"2.0","method":"notifications/message"}` + "\n\n"
	unknown   = "the outcome is unknown"
)

func TestSession(t *testing.T) {
	run(t, "id, version, cookies and declared headers are sent until the DELETE", script{
		wire.NotifyInitialized: func(x exchange) { x.set("Set-Cookie", "node=b; Path=/"); x.answer(200, "text/html", "") },
	}, func(f *fixture) {
		f.options.Server.Headers = map[string]schema.Value{"x-key": {Secret: "key"}}
		f.handshake("{}")
		f.succeeds(f.call())
		f.pipe.Close()
		f.equal(f.headers(wire.MethodInitialize, "Mcp-Session-Id"), "")
		for name, want := range map[string]string{"Mcp-Session-Id": "one", "MCP-Protocol-Version": "2025-06-18", "Cookie": "node=b", "X-Key": "s3cret", "Mcp-Method": ""} {
			f.equal(f.headers(toolsCall, name), want)
			f.equal(f.headers("DELETE", name), want)
		}
		f.fails(f.call(), "disconnected", wire.ErrNotRun, wire.ErrConnectionLost)
	})
	for delay, held := range map[time.Duration]time.Duration{time.Second: time.Second, 20 * time.Second: 5 * time.Second} {
		run(t, "a request waits for the notification before it, but not for ever", script{
			wire.NotifyInitialized: func(exchange) { time.Sleep(delay) },
		}, func(f *fixture) {
			start := time.Now()
			f.handshake("{}")
			f.succeeds(f.call())
			f.equal(time.Since(start), held)
			time.Sleep(delay)
		})
	}
	run(t, "calls in flight when the session is lost learn that they did not run", script{
		toolsCall:       func(x exchange) { time.Sleep(time.Second); x.answer(404, "text/plain", "") },
		wire.MethodPing: func(x exchange) { x.answer(404, "text/plain", "") },
	}, func(f *fixture) {
		f.handshake("{}")
		slow := make(chan *wire.Message)
		go func() { slow <- f.call() }()
		synctest.Wait()
		f.fails(f.ask(wire.MethodPing, "{}"), "404", wire.ErrNotRun, wire.ErrConnectionLost)
		f.pipe.Close()
		f.fails(<-slow, "404", wire.ErrNotRun, wire.ErrConnectionLost)
	})
	run(t, "closing fails a call in flight", script{toolsCall: exchange.hang}, func(f *fixture) {
		f.handshake("{}")
		time.AfterFunc(time.Second, func() { f.pipe.Close() })
		f.fails(f.call(), unknown, wire.ErrConnectionLost)
		synctest.Wait()
	})
}

func TestFailures(t *testing.T) {
	lost := []error{wire.ErrNotRun, wire.ErrConnectionLost}
	answer := func(status int, mediaType, body string) func(exchange) {
		return func(x exchange) { x.answer(status, mediaType, body) }
	}
	rpcError := func(status int, id string, code int, message string) func(exchange) {
		return answer(status, "application/json", fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, message))
	}
	for name, test := range map[string]struct {
		handle func(exchange)
		want   string
		marks  []error
	}{
		"404":                  {answer(404, "text/plain", "gone"), "HTTP 404", lost},
		"400 about a session":  {rpcError(400, "null", -32000, "No valid session ID"), "HTTP 400", lost},
		"400 from the tool":    {rpcError(400, "$id", -32602, "session must be a date"), "must be a date", nil},
		"404 for the method":   {rpcError(404, "$id", -32601, "no such method"), "no such method", nil},
		"error with a null id": {rpcError(200, "null", -32603, "boom"), "boom", nil},
		"500 with a null id":   {rpcError(500, "null", -32603, "boom"), "HTTP 500 Internal Server Error: boom; " + unknown, nil},
		"HTML 502":             {answer(502, "text/html", "<h1>oops</h1>"), "HTTP 502 Bad Gateway; " + unknown, nil},
		"echo of the URL":      {answer(403, "text/plain", "no /mcp/s3cret "+strings.Repeat("x", 9999)), "HTTP 403 Forbidden: no [secret]", nil},
		"429":                  {answer(429, "text/plain", ""), "HTTP 429", []error{wire.ErrNotRun}},
		"sign-in page":         {answer(200, "text/html", "<form>"), "web page", nil},
		"202":                  {answer(202, "", ""), "without a reply", nil},
		"another id":           {answer(200, "application/json", `{"id":"x","result":{}}`), "without a reply", nil},
		"dropped":              {func(exchange) { panic(http.ErrAbortHandler) }, unknown, nil},
		"cut halfway":          {func(x exchange) { x.events("id: 1\ndata: {"); panic(http.ErrAbortHandler) }, unknown, nil},
		"too large":            {func(x exchange) { x.set("Content-Length", "99999999"); x.result("{}") }, "limit of 64 MiB", nil},
		"redirect elsewhere":   {func(x exchange) { x.set("Location", "http://localhost:1/s3cret"); x.WriteHeader(307) }, "another origin", nil},
	} {
		run(t, name, script{toolsCall: test.handle}, func(f *fixture) {
			start := time.Now()
			f.handshake("{}")
			f.fails(f.call(), test.want, test.marks...)
			f.equal(len(f.requests(toolsCall)), 1)
			f.equal(time.Since(start), time.Duration(0))
		})
	}
	run(t, "server down", nil, func(f *fixture) {
		f.down = true
		f.fails(f.call(), "cannot be reached: http://localhost: connection refused", wire.ErrNotRun)
	})
}

func TestReplies(t *testing.T) {
	run(t, "a stream with empty, foreign and related events, left open", script{
		toolsCall: func(x exchange) {
			x.events("id: 0\ndata:\n\nevent: ping\ndata: now\n\ndata: junk\n\n" + logLine + `data: {"id":7,"method":"ping"}` + "\n\n" + replyLine)
			x.hang()
		},
	}, func(f *fixture) {
		f.equal(string(f.call().Result), `{"n":9007199254740993}`)
		f.equal(f.notifications(), wire.NotifyLog)
		f.equal(len(f.requests("reply")), 1)
		time.Sleep(time.Second)
		f.equal(f.requests(toolsCall)[0].Context().Err(), context.Canceled)
	})
	run(t, "a batch", script{
		toolsCall: func(x exchange) { x.answer(200, "application/json", `[{"method":"a"},{"id":$id,"result":{}}]`) },
	}, func(f *fixture) {
		f.succeeds(f.call())
		f.equal(f.notifications(), "a")
	})
	run(t, "a large request and reply, through a redirect", script{
		toolsCall: func(x exchange) {
			if strings.HasSuffix(x.URL.Path, "/") {
				x.events(`data: {"id":$id,"result":` + string(x.message.Params) + "}\n\n")
			} else {
				http.Redirect(x.ResponseWriter, x.Request, x.URL.Path+"/", http.StatusPermanentRedirect)
			}
		},
	}, func(f *fixture) {
		params := `{"text":"` + strings.Repeat("x", 1<<20) + `"}`
		f.equal(string(f.ask(toolsCall, params).Result) == params, true)
	})
}

func TestCancellation(t *testing.T) {
	for params, notifications := range map[string]int{"{}": 1, "{" + modernMeta + "}": 0} {
		run(t, "closes the stream, and only the older era is told", script{toolsCall: exchange.hang}, func(f *fixture) {
			ctx, cancel := context.WithTimeout(f.t.Context(), time.Second)
			defer cancel()
			wire.RoundTrip(ctx, f.connect(), wire.NewRequest(toolsCall, []byte(params)), f)
			f.equal(f.requests(toolsCall)[0].Context().Err(), context.Canceled)
			f.equal(len(f.requests(wire.NotifyCancelled)), notifications)
		})
	}
}

func TestTimeout(t *testing.T) {
	run(t, "counts from the last message", script{
		toolsCall: func(x exchange) { time.Sleep(50 * time.Second); x.events(logLine); x.hang() },
	}, func(f *fixture) {
		start := time.Now()
		f.options.Server.Timeout = schema.Duration(time.Minute)
		f.fails(f.call(), "sent nothing for 1m0s (its timeout); "+unknown)
		f.equal(time.Since(start), 110*time.Second)
		f.equal(len(f.requests(wire.NotifyCancelled)), 1)
	})
	for _, method := range []string{wire.MethodListen, "events/stream"} {
		run(t, "spares "+method, script{method: func(x exchange) { time.Sleep(time.Hour); x.events(replyLine) }}, func(f *fixture) {
			f.succeeds(f.ask(method, "{"+modernMeta+"}"))
		})
	}
}

// renewing is Credentials whose every challenge yields a new token.
type renewing struct{ renewals int }

func (r *renewing) Token(context.Context) (string, error) { return fmt.Sprint("t", r.renewals), nil }

func (r *renewing) Challenged(context.Context, string, int, http.Header) error {
	r.renewals++
	return nil
}

func (*renewing) Refused(_ context.Context, token string, _ int, _ http.Header) error {
	return fmt.Errorf("%s was refused too", token)
}

func TestCredentials(t *testing.T) {
	accepting := func(token string) script {
		return script{toolsCall: func(x exchange) {
			if x.get("Authorization") == "Bearer "+token {
				x.result("{}")
			} else {
				x.WriteHeader(http.StatusUnauthorized)
			}
		}}
	}
	run(t, "a stored Bearer is not doubled", accepting("s3cret"), func(f *fixture) {
		f.options.Server.Auth.Bearer = schema.Value{Secret: "key", Format: "Bearer {}\n"}
		f.succeeds(f.call())
	})
	run(t, "a refused token is named", accepting("other"), func(f *fixture) {
		f.options.Server.Auth.Bearer = schema.Value{Secret: "key"}
		f.fails(f.call(), `refused secret "key" (HTTP 401)`, wire.ErrNotRun)
		f.equal(len(f.requests(toolsCall)), 1)
	})
	run(t, "no auth is declared", accepting("other"), func(f *fixture) {
		f.options.Server.URL = schema.Value{Text: "http://localhost/mcp"}
		f.fails(f.call(), "declare auth", wire.ErrNotRun)
	})
	run(t, "a challenge earns one more try", accepting("t1"), func(f *fixture) {
		f.options.Credentials = &renewing{}
		f.succeeds(f.call())
	})
	run(t, "and only one", accepting("t2"), func(f *fixture) {
		f.options.Credentials = &renewing{}
		f.fails(f.call(), "t1 was refused too", wire.ErrNotRun)
		f.equal(f.headers(toolsCall, "Authorization"), "Bearer t0|Bearer t1")
	})
}
