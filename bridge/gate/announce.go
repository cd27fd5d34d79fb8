package gate

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// An announcer knows who must be told that the list of tools has changed.
type announcer struct {
	legacy atomic.Bool // the client has a session, and takes notifications unasked

	mu        sync.Mutex
	listeners map[*listener]bool
}

// A sessionClient drops changes of lists unless the client has a session. One
// of the newer era must get only what it listens for.
type sessionClient struct {
	wire.Peer
	announcer *announcer
}

func (c sessionClient) Notify(notification *wire.Message) {
	if c.announcer.legacy.Load() || !strings.HasSuffix(notification.Method, "/list_changed") {
		c.Peer.Notify(notification)
	}
}

// announceChange tells the client that its list of tools may have changed.
func (g *Gate) announceChange() {
	changed := wire.NewNotification(wire.NotifyToolsChanged, nil)
	sessionClient{g.Client, &g.announcer}.Notify(changed)
	for _, l := range g.announcer.all() {
		l.caller.Notify(changed.WithParam(l.request.ID, wire.Meta, wire.MetaSubscriptionID))
	}
}

// handshake declares that the list of tools can change, as rules do even if the server's tools never do.
func (g *Gate) handshake(p *passage) {
	p.forwardAs(wire.OnReply(p, func(reply *wire.Message) {
		if rawjson.IsObject(rawjson.Get(reply.Result, "capabilities", "tools")) {
			reply = reply.WithResult([]byte("true"), "capabilities", "tools", "listChanged")
		}
		if reply.Error == nil && p.request.Method == wire.MethodInitialize {
			g.announcer.legacy.Store(true)
		}
		p.Reply(reply)
	}))
}

// A listener is a subscriptions/listen that asked for changes of tools. It
// stays open for ours even if the server has none to offer.
type listener struct {
	*passage
	acknowledged  atomic.Bool
	serverListens atomic.Bool // the server took on something, so its end is the end
}

func (g *Gate) listen(p *passage) {
	if p.terms.Judge.DecideRead(g.Server, g.Lane, nil).Verdict == policy.Block {
		p.request = p.request.WithParam(rawjson.Delete(p.request.Params, "notifications", "resourceSubscriptions"))
	}
	if !rawjson.IsTrue(p.request.Params, "notifications", "toolsListChanged") {
		p.forward()
		return
	}
	l := &listener{passage: p}
	p.steps.Take(func() wire.Cancel {
		withdraw := g.upstream.Request(p.request, l)
		return func(reason string) {
			l.acknowledged.Store(true) // so that it can no longer be added
			g.announcer.set(l, false)
			withdraw(reason)
		}
	})
}

// Notify implements wire.Peer.
func (l *listener) Notify(notification *wire.Message) {
	if notification.Method != wire.NotifyAcknowledged {
		l.passage.Notify(notification)
		return
	}
	for granted := range rawjson.Members(rawjson.Get(notification.Params, "notifications")) {
		if value := string(granted.Value); value != "false" && value != "[]" && value != "null" {
			l.serverListens.Store(true)
		}
	}
	l.acknowledge(notification)
}

func (l *listener) acknowledge(notification *wire.Message) {
	if !l.acknowledged.Swap(true) {
		l.passage.Notify(notification.WithParam([]byte("true"), "notifications", "toolsListChanged"))
		l.gate.announcer.set(l, true)
	}
}

// Reply implements wire.Caller.
func (l *listener) Reply(reply *wire.Message) {
	if !l.serverListens.Load() && (reply.Error == nil || reply.Code() == wire.CodeMethodNotFound) {
		l.acknowledge(wire.NewNotification(wire.NotifyAcknowledged, rawjson.Set(nil, l.request.ID, wire.Meta, wire.MetaSubscriptionID)))
		return
	}
	l.gate.announcer.set(l, false)
	l.passage.Reply(reply)
}

func (a *announcer) set(l *listener, listening bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !listening {
		delete(a.listeners, l)
	} else if a.listeners == nil {
		a.listeners = map[*listener]bool{l: true}
	} else {
		a.listeners[l] = true
	}
}

func (a *announcer) all() []*listener {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Keys(a.listeners))
}

// endAll gives their reply to the listeners that outlived the server's part.
func (a *announcer) endAll() {
	for _, l := range a.all() {
		a.set(l, false)
		l.caller.Reply(wire.NewListenEnd(l.request))
	}
}
