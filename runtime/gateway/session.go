package gateway

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	sessionLifetime = 12 * time.Hour
	maxSessions     = 128 // of one key
	// maxUnsent is how many messages wait for a session that has no stream open.
	maxUnsent = 64
)

var errSessionGone = refusalf(http.StatusNotFound, "session not found; start a new one with initialize")

// An mcpSession is a client of the legacy era, from its initialize on.
type mcpSession struct {
	usage
	id      string
	holder  *holder
	server  string // "" for all
	hello   []byte
	version string
	conn    *wire.Conn // pairs the servers' questions with the client's answers
	// apart says that the session has servers to itself, since they may ask it questions or send it logs.
	apart atomic.Bool

	ctx context.Context
	end context.CancelCauseFunc

	mu       sync.Mutex
	calls    map[string]sessionCall // by id
	listener *outbox
	unsent   []*wire.Message
	logLevel []byte // the params of logging/setLevel
	followed map[resource]bool
}

type sessionCall struct {
	*outbox
	accepts bool // the client takes events in answer to it
	started bool // it is past the point of being refused, and is being written out
}

func (c client) newSession(hello []byte) (*mcpSession, error) {
	h := c.holder
	s := &mcpSession{
		id: rand.Text(), holder: h, server: c.server, hello: hello, version: session.LegacyVersionFor(hello),
		calls: map[string]sessionCall{}, followed: map[resource]bool{},
	}
	s.enter()
	s.conn = wire.NewConn(s.send, wire.Nobody{})
	s.apart.Store(inputsOf(rawjson.Get(hello, "capabilities")) != inputs{})
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.sessions.makeRoom(maxSessions) {
		return nil, tooMany(maxSessions, "sessions")
	}
	s.ctx, s.end = context.WithCancelCause(h.ctx)
	context.AfterFunc(s.ctx, func() {
		s.conn.Shutdown(errSessionGone)
		c.gateway.pool.closeWhere(func(u *upstream) bool { return u.key.session == s })
	})
	h.sessions[s.id] = s
	return s, nil
}

// enterSession finds a session of this key and route, which stays until it is left.
func (c client) enterSession(id string) (*mcpSession, error) {
	if id == "" {
		return nil, invalidf(wire.CodeInvalidRequest, "the request names no session; send initialize first, and then the Mcp-Session-Id that it returns")
	}
	c.holder.mu.Lock()
	defer c.holder.mu.Unlock()
	s := c.holder.sessions[id]
	if s == nil || s.server != c.server {
		return nil, errSessionGone
	}
	s.enter()
	return s, nil
}

func (s *mcpSession) delete() {
	s.holder.mu.Lock()
	delete(s.holder.sessions, s.id)
	s.holder.mu.Unlock()
	// Not a 404, which would tell a client that a call in flight never ran.
	s.end(refusalf(http.StatusGone, "the client ended the session, so the outcome of a call in flight is unknown"))
}

func (s *mcpSession) evict() { s.end(errSessionGone) }

func (s *mcpSession) keyFor(server string) upstreamKey {
	key := upstreamKey{agent: s.holder.agent, server: server, lane: s.holder.lane, version: s.version}
	if s.apart.Load() {
		key.session = s
	}
	return key
}

// isListening reports whether the client would miss something if its servers stopped.
func (s *mcpSession) isListening() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ctx.Err() == nil && (s.listener != nil || len(s.followed) > 0)
}

// send puts a message on one of the client's streams, or keeps it for the next.
// A question or a log probably belongs to a call, so it prefers a call's stream.
func (s *mcpSession) send(m *wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	isChange := isListChange(m) || m.Method == wire.NotifyResourceUpdated
	if !isChange {
		for _, call := range s.calls {
			if call.accepts && call.started && call.offer(m) {
				return
			}
		}
	}
	if s.listener != nil && s.listener.offer(m) || m.Method == wire.NotifyLog {
		return
	}
	if isListChange(m) {
		s.unsent = slices.DeleteFunc(s.unsent, func(older *wire.Message) bool { return older.Method == m.Method })
	}
	s.unsent = append(s.unsent[max(0, len(s.unsent)-maxUnsent+1):], m)
}

// flushTo hands what has waited to a stream that has just opened. The lock is held.
func (s *mcpSession) flushTo(o *outbox) {
	for _, m := range s.unsent {
		o.offer(m)
	}
	s.unsent = nil
}

func (s *mcpSession) addCall(id []byte, o *outbox, accepts bool) (added bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, taken := s.calls[string(id)]; taken {
		return false
	}
	s.calls[string(id)] = sessionCall{outbox: o, accepts: accepts}
	return true
}

// startCall lets the response to a request carry the session's other messages. The session may be nil.
func (s *mcpSession) startCall(id []byte) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if call, ok := s.calls[string(id)]; ok && call.accepts {
		call.started = true
		s.calls[string(id)] = call
		s.flushTo(call.outbox)
	}
}

func (s *mcpSession) removeCall(id []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.calls, string(id))
}

func (s *mcpSession) cancelCall(id []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call, ok := s.calls[string(id)]; ok {
		call.Reply(nil)
	}
}

// listen makes an outbox the session's GET stream, in place of one that may have died unnoticed.
func (s *mcpSession) listen(o *outbox) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener != nil {
		s.listener.Reply(nil)
	}
	s.listener = o
	s.flushTo(o)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.listener == o {
			s.listener = nil
		}
	}
}
