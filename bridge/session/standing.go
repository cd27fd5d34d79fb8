package session

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A standing subscription brings a legacy client, from a modern server, the
// notifications that it expects without asking, and those of its resources.
type standing struct {
	wire.Nobody
	link     *link
	filter   []byte
	afterGap bool // for a time before it, none was open

	// Guarded by the session's lock.
	replaces *standing // stays open until this one is, so that nothing is missed
	cancel   wire.Cancel
	open     bool
	ended    bool
	waiters  []func(error)
}

// stand makes the link's standing subscription match what the client wants,
// and calls done, if it is not nil, once the server has answered.
func (l *link) stand(done func(error)) {
	s := l.session
	s.mu.Lock()
	filter := withURIs(nil, slices.Sorted(maps.Keys(s.subscribed)))
	for _, list := range lists() {
		if s.hello != nil && l.offers(list.capability, "listChanged") {
			filter = rawjson.Set(filter, []byte("true"), list.filter)
		}
	}
	old, hello := l.standing, s.hello
	next := old
	if old == nil || old.ended || !bytes.Equal(old.filter, filter) {
		next = &standing{link: l, filter: filter, replaces: old, afterGap: old != nil && (old.ended || old.afterGap && !old.open)}
		l.standing = next
	}
	open := next.open
	if done != nil && !open {
		next.waiters = append(next.waiters, done)
	}
	s.mu.Unlock()
	switch {
	case done != nil && open:
		done(nil)
	case next == old:
	case filter == nil:
		next.settle(nil)
	default:
		params := withRevision(rawjson.Set(nil, filter, "notifications"), hello, nil)
		cancel := l.pipe.Request(wire.NewRequest(wire.MethodListen, params), next)
		s.mu.Lock()
		next.cancel = cancel
		ended := next.ended
		s.mu.Unlock()
		if ended {
			cancel("")
		}
	}
}

// settle ends the subscriptions that this one replaces, and tells whoever waited for any of them.
func (st *standing) settle(err error) {
	s := st.link.session
	s.mu.Lock()
	st.open, st.ended = err == nil, st.ended || err != nil
	waiters := st.waiters
	var cancels []wire.Cancel
	for old := st.replaces; old != nil; old = old.replaces {
		waiters, old.waiters, old.ended = append(waiters, old.waiters...), nil, true
		if old.cancel != nil {
			cancels = append(cancels, old.cancel)
		}
	}
	st.waiters, st.replaces = nil, nil
	s.mu.Unlock()
	for _, cancel := range cancels {
		cancel("")
	}
	for _, done := range waiters {
		done(err)
	}
}

func (st *standing) Notify(notification *wire.Message) {
	switch {
	case notification.Method == wire.NotifyAcknowledged:
		if st.settle(nil); st.afterGap {
			st.link.announceMissed(urisOf(st.filter))
		}
	case st.link.ctx.Err() == nil:
		st.link.session.options.Client.Notify(notification.WithParam(rawjson.Delete(notification.Params, wire.Meta, wire.MetaSubscriptionID)))
	}
}

// Reply is the end of the subscription. The link's next check opens another.
func (st *standing) Reply(reply *wire.Message) {
	err := reply.Err()
	if errors.Is(err, wire.ErrConnectionLost) {
		st.link.session.lose(st.link, err)
	}
	if err == nil {
		err = errors.New("the server ended the subscription")
	}
	st.settle(err)
}
