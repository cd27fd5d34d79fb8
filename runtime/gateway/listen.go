package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/sleep"
)

const (
	resourceFilter = "resourceSubscriptions"
	// relistenPause is how soon a server that ended its part of a subscription is asked again.
	relistenPause = 30 * time.Second
)

// A mergedListener is a modern client's subscription to all of its agent's servers.
type mergedListener struct {
	wire.Caller
	request *wire.Message
	filter  []byte

	mu      sync.Mutex
	open    bool     // whether it has been acknowledged, before which nothing may be sent
	granted [][]byte // the resources that servers have agreed to
}

// listenMerged subscribes on every server, those granted later too, and lasts until ctx ends.
func (c client) listenMerged(ctx context.Context, request *wire.Message, caller wire.Caller) {
	l := &mergedListener{Caller: caller, request: request, filter: rawjson.Get(request.Params, "notifications")}
	uris := map[string][][]byte{} // by server
	for uri := range rawjson.Elements(rawjson.Get(l.filter, resourceFilter)) {
		if server, err := c.serverOfResource(ctx, rawjson.GetText(uri), request); err == nil {
			uris[server] = append(uris[server], uri)
		}
	}
	following := map[string]context.CancelFunc{}
	// follow matches the subscriptions to the grants, and gives the new ones time to be answered.
	follow := func(servers []string) {
		for server, stop := range following {
			if !slices.Contains(servers, server) {
				stop()
				delete(following, server)
			}
		}
		patience, cancel := context.WithTimeout(ctx, serverPatience)
		defer cancel()
		var answers sync.WaitGroup
		for _, server := range servers {
			if following[server] != nil {
				continue
			}
			part, stop := context.WithCancel(ctx)
			waiting, answered := context.WithCancel(patience)
			following[server] = stop
			go c.listenOn(part, server, request.WithParam(rawjson.Array(uris[server]), "notifications", resourceFilter), &listenerPart{l, answered})
			answers.Go(func() { <-waiting.Done() })
		}
		answers.Wait()
	}
	terms := c.gateway.terms.Load()
	follow(terms.serversOf(c.holder.agent))
	l.acknowledge()
	c.holder.setWatching(l, true)
	defer c.holder.setWatching(l, false)
	for {
		select {
		case <-terms.replaced:
			terms = c.gateway.terms.Load()
			follow(terms.serversOf(c.holder.agent))
		case <-ctx.Done():
			return
		}
	}
}

func (c client) listenOn(ctx context.Context, server string, request *wire.Message, part *listenerPart) {
	for {
		u, err := c.acquire(server)
		if err != nil {
			return
		}
		reply := wire.RoundTrip(ctx, u, request, part)
		u.leave()
		if part.answered(); reply.Error == nil || reply.Code() == wire.CodeMethodNotFound {
			return // it has nothing to tell
		}
		if !sleep.For(ctx, relistenPause) {
			return
		}
	}
}

func (h *holder) setWatching(l *mergedListener, watching bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if watching {
		h.watchers[l] = true
	} else {
		delete(h.watchers, l)
	}
}

func (l *mergedListener) acknowledge() {
	filter := []byte("{}")
	for _, name := range []string{"toolsListChanged", "promptsListChanged", "resourcesListChanged"} {
		if rawjson.IsTrue(l.filter, name) {
			filter = rawjson.Set(filter, []byte("true"), name)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.granted != nil {
		filter = rawjson.Set(filter, rawjson.Array(l.granted), resourceFilter)
	}
	params := rawjson.Set(rawjson.Set(nil, l.request.ID, wire.Meta, wire.MetaSubscriptionID), filter, "notifications")
	l.Notify(wire.NewNotification(wire.NotifyAcknowledged, params))
	l.open = true
}

// A listenerPart gets one server's messages for a mergedListener.
type listenerPart struct {
	*mergedListener
	answered func()
}

func (p *listenerPart) Notify(notification *wire.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if notification.Method == wire.NotifyAcknowledged {
		if p.answered(); !p.open {
			p.granted = slices.AppendSeq(p.granted, rawjson.Elements(rawjson.Get(notification.Params, "notifications", resourceFilter)))
		}
	} else if p.open {
		p.Caller.Notify(notification)
	}
}
