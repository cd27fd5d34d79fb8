package session

import (
	"context"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// maxDelay caps the pause before a connection that no request asked for.
const maxDelay = 30 * time.Second

// connect opens a link unless there is one. The lock is held.
func (s *Session) connect() {
	if s.link != nil || s.ctx.Err() != nil {
		return
	}
	l := &link{session: s, hello: s.hello, drained: make(chan struct{}), closed: make(chan struct{})}
	l.ctx, l.cancel = context.WithCancel(s.ctx)
	l.hold()
	likely := schema.EraLegacy
	var meta []byte
	if len(s.queue) > 0 && s.hello == nil && s.queue[0].request.IsModern() {
		l.opener, likely = s.queue[0], schema.EraModern
		meta = rawjson.Get(l.opener.request.Params, wire.Meta)
	}
	switch {
	case l.hello != nil:
	case meta == nil && s.previous != nil:
		l.hello = s.previous.hello
	default:
		l.hello = helloFor(meta)
	}
	s.link = l
	h := &handshake{link: l, pinned: s.pinned, known: s.era, likely: likely}
	previous := s.previous
	s.running.Go(func() { l.run(h, previous) })
}

// retire takes the link out of use. The lock is held.
func (s *Session) retire() {
	l := s.link
	s.link, s.previous, s.stale = nil, l, true
	l.cancel()
	l.release()
}

// lose retires a link that failed, and arranges for the next where one is needed.
// It costs the calls that waited for it a try, as every link may end that way.
func (s *Session) lose(l *link, cause error) {
	for _, c := range s.drop(l) {
		c.unsent(cause)
	}
}

// drop retires a link unless that is done, and returns the calls that waited for it.
func (s *Session) drop(l *link) (queue []*call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == l {
		queue, s.queue = s.queue, nil
		s.retire()
		s.replace()
	}
	return queue
}

// replace connects soon, if subscriptions need it. The lock is held.
func (s *Session) replace() {
	if !s.hasSubscriptions() {
		return
	}
	previous := s.previous
	time.AfterFunc(s.delay, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.previous == previous && s.hasSubscriptions() {
			s.connect()
		}
	})
	s.delay = min(max(2*s.delay, time.Second), maxDelay)
}
