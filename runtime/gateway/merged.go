package gateway

import (
	"context"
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

	mergedCapabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true,"subscribe":true},"completions":{},"logging":{}}`
)

// startMerged serves all of the agent's servers as one.
func (c client) startMerged(ctx context.Context, request *wire.Message, caller *outbox) (passage, error) {
	switch request.Method {
	case wire.MethodInitialize:
		return answer(request, caller, fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"serverInfo":%s}`, c.session.version, mergedCapabilities, wire.Ourselves()))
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
	return session.ModernResult(request.Method, rawjson.Set(result, wire.Ourselves(), wire.Meta, wire.MetaServerInfo))
}

func listChanges() []string {
	return []string{wire.NotifyToolsChanged, wire.NotifyPromptsChanged, wire.NotifyResourcesChanged}
}

// announce tells an agent's clients of /mcp that lists have changed.
func (g *Gateway) announce(agent string, methods ...string) {
	for h := range g.holdersOf(agent) {
		h.announce(methods...)
	}
}

func (h *holder) announce(methods ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, method := range methods {
		change := wire.NewNotification(method, nil)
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
}
