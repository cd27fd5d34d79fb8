//go:build bench && linux

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"duduclaw.dev/duduclaw/cli/rig/consoletest"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func (s *sizeRun) request(method, route, key, body string) *http.Request {
	r, err := http.NewRequest(method, "http://"+s.address+route, strings.NewReader(body))
	s.Check(err)
	r.Header = http.Header{"Authorization": {"Bearer " + key}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	return r
}

// do returns the body of an answer that has that status.
func (s *sizeRun) do(r *http.Request, status int) io.ReadCloser {
	response, err := http.DefaultClient.Do(r)
	s.Check(err)
	if response.StatusCode != status {
		s.t.Fatalf("%s: %s: %.500s", r.URL.Path, response.Status, s.read(response.Body))
	}
	return response.Body
}

func (s *sizeRun) read(body io.ReadCloser) []byte {
	defer body.Close()
	data, err := io.ReadAll(body)
	s.Check(err)
	return data
}

// gateway times a call on each route that takes one. The result must have at least that many bytes.
func (s *sizeRun) gateway(what, server, tool string, size int) {
	call := sizeCall(server + "__" + tool)
	s.post("/mcp/v1/call, "+what, "/mcp/v1/call", call, size)
	s.stream("/mcp/v1/stream, "+what, call, size)
	s.post("/mcp, "+what, "/mcp", call, size)
	s.post("/mcp/servers/NAME, "+what, "/mcp/servers/"+server, sizeCall(tool), size)
}

// post times one request to the gateway, in a new session if the route has them.
func (s *sizeRun) post(what, route, body string, size int) {
	r := s.request(http.MethodPost, route, sizeKey, body)
	if !strings.HasPrefix(route, "/mcp/v1") {
		opened, err := http.DefaultClient.Do(s.request(http.MethodPost, route, sizeKey, sizeInitialize))
		s.Check(err)
		defer opened.Body.Close()
		s.expect(what, s.read(opened.Body), 1)
		r.Header.Set("Mcp-Session-Id", opened.Header.Get("Mcp-Session-Id"))
		initialized := s.request(http.MethodPost, route, sizeKey, sizeInitialized)
		initialized.Header = r.Header
		s.do(initialized, http.StatusAccepted).Close()
	}
	s.served(what, func() { s.expect(what, s.read(s.do(r, http.StatusOK)), size) })
}

// stream times opening a stream, and a call whose reply comes on it.
func (s *sizeRun) stream(what, call string, size int) {
	s.served(what, func() {
		body := s.do(s.request(http.MethodGet, "/mcp/v1/stream", sizeKey, ""), http.StatusOK)
		defer body.Close()
		lines := bufio.NewReaderSize(body, 1<<20)
		eventWith := func(member string) []byte {
			for {
				line, err := lines.ReadBytes('\n')
				s.Check(err)
				if data, ok := bytes.CutPrefix(line, []byte("data:")); ok && bytes.Contains(data, []byte(member)) {
					return data
				}
			}
		}
		connection := rawjson.GetText(eventWith(`"conn_id"`), "conn_id")
		s.do(s.request(http.MethodPost, "/mcp/v1/stream/call?conn_id="+connection, sizeKey, call), http.StatusAccepted).Close()
		s.expect(what, eventWith(`"jsonrpc"`), size)
	})
}

// get reads a route with an admin's key.
func (s *sizeRun) get(route string) []byte {
	return s.read(s.do(s.request(http.MethodGet, route, sizeAdminKey, ""), http.StatusOK))
}

func (s *sizeRun) routes(routes ...string) {
	for _, route := range routes {
		s.served(route, func() { s.get(route) })
	}
}

func (s *sizeRun) rpc(method, params string) {
	r := s.request(http.MethodPost, "/rpc", sizeAdminKey, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params))
	s.served("/rpc "+method, func() { s.expect(method, s.read(s.do(r, http.StatusOK)), 1) })
}

// pages times each page of the console.
func (s *sizeRun) pages(paths ...string) {
	origin, link, _ := strings.Cut(strings.TrimSpace(s.Run("console")), "/login")
	operator := consoletest.NewVisitor(s.Rig, origin)
	s.served("console /login, and the first /overview", func() { operator.Get("/login" + link) })
	for _, path := range paths {
		s.served("console "+path, func() {
			if status, page := operator.Get(path); status != http.StatusOK || !strings.Contains(page, "<base href=") {
				s.t.Fatalf("%s: status %d\n%s", path, status, page)
			}
		})
	}
}
