package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	// serverPatience is how long one server may hold up an answer from all of them.
	serverPatience = 10 * time.Second
	// startPatience is how long a server that is slow to start is still waited for after that.
	startPatience = 3 * time.Minute

	mergedCapabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}}`
	// metaUnavailable is the key in a listing's _meta that says which servers are missing from it, and why.
	metaUnavailable = "dev.duduclaw/unavailable"
)

var errTooSlow = errors.New("it has not answered yet")

// startMerged serves all of the agent's servers as one.
func (c client) startMerged(ctx context.Context, request *wire.Message, caller *outbox) (passage, error) {
	switch request.Method {
	case wire.MethodInitialize:
		return answer(request, caller, fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"serverInfo":%s}`, c.session.version, mergedCapabilities, session.Ourselves()))
	case wire.MethodDiscover:
		result := fmt.Appendf(nil, `{"supportedVersions":%s,"capabilities":%s}`, session.SupportedVersions(), mergedCapabilities)
		return answer(request, caller, string(modernResult(request, result)))
	case wire.MethodPing:
		return answer(request, caller, "{}")
	case wire.MethodSetLogLevel:
		c.session.setLogLevel(request.Params)
		return c.inBackground(request, func(ctx context.Context) {
			ctx, cancel := context.WithTimeout(ctx, serverPatience)
			defer cancel()
			for _, server := range c.session.followedServers() { // a subscription moves with its session
				if u, err := c.acquire(server); err == nil {
					u.leave()
				}
			}
			var all sync.WaitGroup
			for _, u := range c.gateway.pool.ownedBy(c.session) { // the others are told when they start
				all.Go(func() { wire.RoundTrip(ctx, u, request, caller) })
			}
			all.Wait()
			caller.Reply(wire.NewResult(request, []byte("{}")))
		})
	case wire.MethodListen:
		return c.inBackground(request, func(ctx context.Context) { c.listenMerged(ctx, request, caller) })
	case wire.MethodListTools, wire.MethodListPrompts, wire.MethodListResources, wire.MethodListResourceTemplates:
		return c.inBackground(request, func(ctx context.Context) { caller.Reply(c.listMerged(ctx, request, caller)) })
	}
	server, routed, err := c.route(ctx, request)
	if err != nil {
		wire.Fail(request, caller, err)
		return passage{cancel: wire.Settled}, nil
	}
	return c.startOn(ctx, server, routed, caller)
}

func modernResult(request *wire.Message, result []byte) []byte {
	return session.ModernResult(request.Method, rawjson.Set(result, session.Ourselves(), wire.Meta, wire.MetaServerInfo))
}

// A listing is one server's part of a list.
type listing struct {
	server  string
	entries []entry
	err     error
}

// listMerged answers with one page of what every healthy server lists.
func (c client) listMerged(ctx context.Context, request *wire.Message, related wire.Peer) *wire.Message {
	var merged [][]byte
	var result []byte
	seen := map[string]bool{}
	for _, part := range c.listEach(ctx, request.Method, request, related) {
		if part.err != nil {
			result = rawjson.Set(result, rawjson.Quote(part.err.Error()), wire.Meta, metaUnavailable, part.server)
		}
		for _, e := range part.entries {
			if !seen[e.public] {
				seen[e.public], merged = true, append(merged, e.definition)
			}
		}
	}
	if result = rawjson.Set(result, rawjson.Array(merged), kindOf(request.Method).member); c.modern {
		result = modernResult(request, result)
	}
	return wire.NewResult(request, result)
}

// listEach lists on all servers at once, on behalf of a request, and gives up on those that take too long.
func (c client) listEach(ctx context.Context, method string, request *wire.Message, related wire.Peer) []listing {
	servers := c.gateway.terms.Load().serversOf(c.holder.agent)
	ctx, cancel := context.WithTimeout(ctx, serverPatience)
	defer cancel()
	answers := make([]chan listing, len(servers))
	for i, server := range servers {
		answers[i] = make(chan listing, 1)
		go func() {
			part, first := c.list(c.holder.ctx, server, method, request, related)
			if method == wire.MethodListTools && c.holder.ctx.Err() == nil {
				c.noteListing(part, request)
			}
			answers[i] <- part
			// Only a slow start is announced, or a slow server would be listed for ever.
			if first && part.err == nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				c.holder.announce(wire.NewNotification(kindOf(method).changed, nil))
			}
		}()
	}
	parts := make([]listing, len(servers))
	for i, server := range servers {
		select {
		case parts[i] = <-answers[i]:
		case <-ctx.Done():
			if parts[i] = (listing{server: server, err: errTooSlow}); len(answers[i]) > 0 {
				parts[i] = <-answers[i]
			}
		}
	}
	return parts
}

// list lists on one server, and reports whether that connection had not listed these before.
func (c client) list(ctx context.Context, server, method string, request *wire.Message, related wire.Peer) (_ listing, first bool) {
	u, err := c.acquire(server)
	if err != nil {
		return listing{server: server, err: err}, false
	}
	defer u.leave()
	ctx, cancel := context.WithTimeoutCause(ctx, startPatience, errTooSlow)
	defer cancel()
	params := []byte("{}")
	if meta := rawjson.Get(request.Params, wire.Meta); meta != nil {
		params = rawjson.Set(nil, rawjson.Delete(meta, wire.MetaProgressToken), wire.Meta)
	}
	kind := kindOf(method)
	reply := wire.Gather(ctx, u, wire.NewRequest(method, params), kind.member, related)
	if code := reply.Code(); reply.Error != nil && code != wire.CodeMethodNotFound && (code != wire.CodeRefused || method == wire.MethodListTools) {
		return listing{server: server, err: reply.Err()}, false
	}
	entries := kind.entries(c.prefixOf(server), rawjson.Get(reply.Result, kind.member))
	return listing{server: server, entries: entries}, u.index.store(method, entries)
}

// announce tells the holder's clients of /mcp that a list has changed.
func (h *holder) announce(change *wire.Message) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.sessions {
		if s.server == "" {
			s.send(change)
		}
	}
	for l := range h.watchers {
		if session.Wants(l.filter, change) {
			l.Notify(change.WithParam(l.request.ID, wire.Meta, wire.MetaSubscriptionID))
		}
	}
}
