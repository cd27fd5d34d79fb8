package gateway

import (
	"net/http"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// serveLegacy serves a session's POST, GET or DELETE. The message is nil but for a POST.
func (c client) serveLegacy(w http.ResponseWriter, r *http.Request, m *wire.Message) {
	var request *wire.Message // whose id a refusal may use
	if m != nil && m.IsRequest() {
		if request = m; m.Method == wire.MethodInitialize {
			c.initialize(w, r, m)
			return
		}
	}
	if version := r.Header.Get(headerProtocol); version != "" && !slices.Contains(session.LegacyVersions(), version) {
		refuse(w, request, invalidf(wire.CodeInvalidRequest, "the MCP-Protocol-Version is not one of %s", session.SupportedVersions()))
		return
	}
	s, err := c.enterSession(r.Header.Get(headerSession))
	if err != nil {
		refuse(w, request, err)
		return
	}
	defer s.leave()
	c.session = s
	switch {
	case r.Method == http.MethodDelete:
		s.delete()
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodGet:
		c.listenInSession(w, r)
	case request != nil:
		c.requestInSession(w, r, request)
	default:
		c.receive(m)
		w.WriteHeader(http.StatusAccepted)
	}
}

func (c client) initialize(w http.ResponseWriter, r *http.Request, request *wire.Message) {
	s, err := c.newSession(request.Params)
	if err != nil {
		refuse(w, request, err)
		return
	}
	defer s.leave()
	c.session = s
	established := false
	c.exchange(w, r, delivery{request: request, owner: s.ctx, status: func(reply *wire.Message) int {
		if established = reply.Error == nil; established {
			w.Header().Set(headerSession, s.id)
		}
		return http.StatusOK
	}})
	if !established {
		s.delete()
	}
}

func (c client) requestInSession(w http.ResponseWriter, r *http.Request, request *wire.Message) {
	s := c.session
	if request.Method == wire.MethodListen {
		refuse(w, request, invalidf(wire.CodeInvalidRequest, "a session listens with GET"))
		return
	}
	o, streams := newOutbox(s.conn), acceptsEvents(r)
	if !s.addCall(request.ID, o, streams) {
		refuse(w, request, invalidf(wire.CodeInvalidRequest, "a request with this id is in flight already; give each request its own id"))
		return
	}
	defer s.removeCall(request.ID)
	p, err := c.start(r.Context(), request, o)
	if err != nil {
		refuse(w, request, err)
		return
	}
	p.finish(c.deliver(w, r, o, delivery{request: request, owner: s.ctx, streams: streams, status: func(*wire.Message) int { return http.StatusOK }}))
}

func (c client) listenInSession(w http.ResponseWriter, r *http.Request) {
	done, err := c.holder.openStream()
	if err != nil {
		refuse(w, nil, err)
		return
	}
	defer done()
	o := newOutbox(wire.Nobody{})
	defer c.session.listen(o)()
	c.deliver(w, r, o, delivery{owner: c.session.ctx, endless: true, streams: true})
}

// receive takes a reply or a notification of the client.
func (c client) receive(m *wire.Message) {
	s := c.session
	switch {
	case m.IsReply() || m.Method == wire.NotifyProgress:
		s.conn.Receive(m)
	case m.Method == wire.NotifyCancelled:
		s.cancelCall(rawjson.Get(m.Params, "requestId"))
	case strings.HasPrefix(m.Method, "notifications/"):
		for _, u := range c.gateway.pool.ownedBy(s) { // a shared server has no one client
			u.Notify(m)
		}
	}
}
