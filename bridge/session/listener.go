package session

import (
	"errors"
	"slices"
	"sync/atomic"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A listener is a modern client's subscription. It moves from link to link.
type listener struct {
	wire.Caller
	session      *Session
	request      *wire.Message
	filter       []byte
	acknowledged atomic.Bool

	// Guarded by the session's lock.
	link   *link
	cancel wire.Cancel
}

// listen begins a subscription.
func (c *call) listen(l *link) wire.Cancel {
	if err := CheckRevision(c.request); err != nil && l.era == schema.EraLegacy {
		return wire.Fail(c.request, c.Caller, err)
	}
	s := c.session
	n := &listener{Caller: c.Caller, session: s, request: c.request, filter: rawjson.Get(c.request.Params, "notifications")}
	s.mu.Lock()
	current := l.ctx.Err() == nil
	if current {
		s.listeners[n] = true
	}
	s.mu.Unlock()
	if !current {
		s.dispatch(c)
		return wire.Settled
	}
	n.attach(l)
	return func(reason string) { n.end(reason) }
}

func (n *listener) attach(l *link) {
	var cancel wire.Cancel
	switch {
	case l.era == schema.EraModern:
		cancel = l.pipe.Request(n.request, relayed{n, l})
	case !n.acknowledged.Load():
		n.subscribe(l, urisOf(n.filter), nil)
		fallthrough
	default:
		cancel = func(string) { n.unsubscribe(l) }
	}
	s := n.session
	s.mu.Lock()
	ended := !s.listeners[n]
	if n.link == nil || l.ctx.Err() == nil {
		n.link, n.cancel = l, cancel
	}
	s.mu.Unlock()
	if ended {
		cancel("")
	}
}

// end removes the listener, and reports whether it was still there.
func (n *listener) end(reason string) bool {
	s := n.session
	s.mu.Lock()
	open, cancel := s.listeners[n], n.cancel
	delete(s.listeners, n)
	s.mu.Unlock()
	if open && cancel != nil {
		cancel(reason)
	}
	return open
}

// subscribe asks a legacy server for each resource in turn, and then acknowledges what it agreed to.
func (n *listener) subscribe(l *link, wanted, agreed []string) {
	if len(wanted) > 0 && l.offers("resources", "subscribe") {
		l.pipe.Request(wire.NewRequest(wire.MethodSubscribe, uriParams(wanted[0])), wire.OnReply(unrelated{l}, func(reply *wire.Message) {
			switch {
			case errors.Is(reply.Cause, wire.ErrConnectionLost):
				n.session.lose(l, reply.Cause)
			case reply.Error != nil:
				n.subscribe(l, wanted[1:], agreed)
			default:
				n.subscribe(l, wanted[1:], append(agreed, wanted[0]))
			}
		}))
		return
	}
	filter := []byte("{}")
	for _, list := range lists() {
		if rawjson.IsTrue(n.filter, list.filter) && l.offers(list.capability) {
			filter = rawjson.Set(filter, []byte("true"), list.filter)
		}
	}
	params := rawjson.Set(nil, n.request.ID, wire.Meta, wire.MetaSubscriptionID)
	n.acknowledge(wire.NewNotification(wire.NotifyAcknowledged, rawjson.Set(params, withURIs(filter, agreed), "notifications")))
}

// acknowledge passes on the first acknowledgement only: the client has one subscription.
func (n *listener) acknowledge(acknowledgement *wire.Message) {
	if !n.acknowledged.Load() {
		n.Notify(acknowledgement)
		n.acknowledged.Store(true)
	}
}

// unsubscribe drops the listener's resources that nobody else wants from a legacy server.
func (n *listener) unsubscribe(l *link) {
	n.session.mu.Lock()
	wanted := n.session.resources()
	n.session.mu.Unlock()
	for _, uri := range urisOf(n.filter) {
		if _, found := slices.BinarySearch(wanted, uri); !found && l.offers("resources", "subscribe") {
			l.pipe.Request(wire.NewRequest(wire.MethodUnsubscribe, uriParams(uri)), wire.OnReply(wire.Nobody{}, func(*wire.Message) {}))
		}
	}
}

// relayed is the Caller of a listener's request on one modern link.
type relayed struct {
	*listener
	on *link
}

func (r relayed) Notify(notification *wire.Message) {
	switch {
	case r.on.ctx.Err() != nil:
	case notification.Method == wire.NotifyAcknowledged:
		r.acknowledge(notification)
	default:
		r.listener.Notify(notification)
	}
}

func (r relayed) Reply(reply *wire.Message) {
	switch {
	case r.on.ctx.Err() != nil: // the next link takes over
	case errors.Is(reply.Cause, wire.ErrConnectionLost):
		r.session.lose(r.on, reply.Cause)
	case r.end(""):
		r.listener.Reply(reply)
	}
}
