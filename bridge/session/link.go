package session

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// checkInterval is how often a link with subscriptions is checked, since
// nothing else would show that it has died.
const checkInterval = 15 * time.Second

// A link is one connection to the server. It stays open while it is held: by
// the session until it is retired, and by each request in flight.
type link struct {
	session *Session
	ctx     context.Context // ends when the link is retired
	cancel  context.CancelFunc
	holds   atomic.Int64
	drained chan struct{}
	closed  chan struct{}

	hello  []byte // the params with which a legacy server is greeted
	opener *call  // whose arrival opened the link, if any

	// Set by the handshake.
	pipe    wire.Pipe
	era     schema.Era
	welcome []byte // the result of initialize or server/discover

	verbose  atomic.Bool // whether a legacy server was told to log everything
	rootless atomic.Bool // whether it asked for roots while no client could be asked

	// Guarded by the session's lock.
	ready    bool
	standing *standing
}

// run is the life of a link.
func (l *link) run(h *handshake, previous *link) {
	defer close(l.closed)
	defer l.hangUp()
	if previous != nil && previous.holds.Load() == 0 {
		<-previous.closed // two copies of a server may compete for a port or a lock
	}
	err := l.session.connects.Wait(l.ctx)
	if err == nil {
		err = h.run()
	}
	if err != nil {
		l.fail(err)
		return
	}
	l.open()
	checks := time.NewTicker(checkInterval)
	defer checks.Stop()
	for {
		select {
		case <-checks.C:
			l.check()
		case <-l.drained:
			return
		case <-l.session.ctx.Done():
			return
		}
	}
}

func (l *link) hangUp() {
	if l.pipe == nil {
		return
	}
	if err := l.pipe.Close(); err != nil {
		l.session.options.Log.Debug("the connection did not close cleanly", "error", err)
	}
}

// fail answers the requests that waited for a link that could not be opened.
func (l *link) fail(cause error) {
	for _, c := range l.session.drop(l) {
		c.fail(cause)
	}
}

// open finishes the handshake, restores what the client had set up, and starts
// the queued calls in their order.
func (l *link) open() {
	isHello := func(c *call) bool { return c.request.Method == wire.MethodInitialize }
	for l.startNext(isHello) {
	}
	if l.era == schema.EraLegacy {
		l.pipe.Notify(wire.NewNotification(wire.NotifyInitialized, nil))
	}
	l.restore()
	for l.startNext(nil) {
	}
}

// startNext starts the first queued call that is wanted, and reports whether
// there was one. When all are wanted and none is left, the link is ready.
func (l *link) startNext(wanted func(*call) bool) bool {
	s := l.session
	s.mu.Lock()
	if s.link != l {
		s.mu.Unlock()
		return false
	}
	s.era = l.era
	next := 0
	if wanted != nil {
		next = slices.IndexFunc(s.queue, wanted)
	}
	if next < 0 || len(s.queue) == 0 {
		l.ready = wanted == nil
		s.mu.Unlock()
		return false
	}
	c, initialized := s.queue[next], s.hello != nil
	copy(s.queue[1:], s.queue[:next])
	s.queue[0], s.queue = nil, s.queue[1:]
	l.hold()
	s.mu.Unlock()
	c.start(l, initialized)
	l.release()
	return true
}

// check notices the silent death of a link that has subscriptions.
func (l *link) check() {
	s := l.session
	s.mu.Lock()
	current, subscribed := s.link == l, s.hasSubscriptions()
	if current {
		s.delay = 0
	}
	s.mu.Unlock()
	switch {
	case current && l.era == schema.EraModern:
		l.stand(nil)
	case current && subscribed:
		_ = l.ask(wire.MethodPing, nil) // only a lost connection matters
	}
}

// ask makes a request of our own, and waits a while for it.
func (l *link) ask(method string, params []byte) error {
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	_, err := wire.Call(ctx, l.pipe, method, params)
	if errors.Is(err, wire.ErrConnectionLost) {
		l.session.lose(l, err)
	}
	return err
}

// offers reports whether the server declared the capability at path.
func (l *link) offers(path ...string) bool {
	value := rawjson.Get(rawjson.Get(l.welcome, "capabilities"), path...)
	return rawjson.IsObject(value) || rawjson.IsTrue(value)
}

// hold keeps the link open. Whoever calls it must know that it is held already.
func (l *link) hold() { l.holds.Add(1) }

func (l *link) release() {
	if l.holds.Add(-1) == 0 {
		close(l.drained)
	}
}

// send makes a request that holds the link until it is settled.
func (l *link) send(request *wire.Message, caller wire.Caller) wire.Cancel {
	f := &flight{Caller: caller, link: l}
	l.hold()
	cancel := l.pipe.Request(request, f)
	return func(reason string) {
		cancel(reason)
		if f.settled.CompareAndSwap(false, true) {
			l.release()
		}
	}
}

// A flight is the Caller of a request that holds a link.
type flight struct {
	wire.Caller
	link    *link
	settled atomic.Bool
}

func (f *flight) Reply(reply *wire.Message) {
	if !f.settled.CompareAndSwap(false, true) {
		return
	}
	if errors.Is(reply.Cause, wire.ErrConnectionLost) {
		f.link.session.lose(f.link, reply.Cause)
	}
	f.Caller.Reply(reply)
	f.link.release()
}
