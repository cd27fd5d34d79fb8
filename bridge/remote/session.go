package remote

import (
	"net/http"
	"net/url"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	headerSession = "Mcp-Session-Id"
	headerVersion = "Mcp-Protocol-Version"
)

// A session is what the messages so far have taught about the server. It is
// replaced, never changed.
type session struct {
	id          string
	version     string
	modern      bool
	wantsStream bool     // somebody has a use for the server's own stream
	postURL     *url.URL // set on the HTTP+SSE transport
}

func (p *pipe) updateSession(change func(*session)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := *p.session.Load()
	change(&next)
	p.session.Store(&next)
}

func (s *session) header() http.Header {
	header := http.Header{}
	if s.id != "" {
		header[headerSession] = []string{s.id}
	}
	if s.version != "" {
		header[headerVersion] = []string{s.version}
	}
	return header
}

// post is the request that carries a message within the session.
func (s *session) post(m *wire.Message) outgoing {
	header := s.header()
	if s.modern && !m.IsReply() {
		header.Set(headerMethod, m.Method)
	}
	return outgoing{method: http.MethodPost, url: s.postURL, header: header, message: m}
}

// learn takes in the outcome of initialize.
func (s *session) learn(request, reply *wire.Message) {
	s.version = rawjson.GetText(reply.Result, "protocolVersion")
	for _, capability := range []string{"elicitation", "sampling", "roots"} {
		s.wantsStream = s.wantsStream || rawjson.IsObject(rawjson.Get(request.Params, "capabilities", capability))
	}
	for capability := range rawjson.Members(rawjson.Get(reply.Result, "capabilities")) {
		s.wantsStream = s.wantsStream || rawjson.IsTrue(capability.Value, "listChanged") || rawjson.IsTrue(capability.Value, "subscribe")
	}
}
