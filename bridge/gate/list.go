package gate

import (
	"context"
	"errors"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// listTimeout bounds a listing that the gate makes for itself. A launcher such
// as npx may have to fetch the server first.
const listTimeout = 2 * time.Minute

// listTools answers with every page at once, since some clients read only one.
func (g *Gate) listTools(p *passage) {
	request := p.request
	if rawjson.Get(request.Params, "cursor") != nil {
		request = request.WithParam(rawjson.Delete(request.Params, "cursor"))
	}
	p.inBackground(g.ctx, func(ctx context.Context) {
		reply, listed := g.list(ctx, request, p)
		if listed == nil {
			p.Reply(reply)
		} else if p.renewTerms() {
			p.Reply(g.filter(p, reply, listed))
		}
	})
}

// filter leaves out the tools that no call could get through.
func (g *Gate) filter(p *passage, reply *wire.Message, listed *catalog) *wire.Message {
	var shown [][]byte
	for _, t := range listed.tools {
		if p.terms.Judge.Loosest(g.callOf(p.terms, listed, t.name)).Verdict != policy.Block {
			shown = append(shown, t.definition)
		}
	}
	// Built afresh: a client might read a second "tools" or "result" in place of ours.
	result := rawjson.Without(reply.Result, "tools", "nextCursor", "cacheScope", "ttlMs")
	if p.request.IsModern() { // the list is this agent's, and may change at any time
		result = rawjson.Set(rawjson.Set(result, []byte(`"private"`), "cacheScope"), []byte("0"), "ttlMs")
	}
	return wire.NewResult(reply, rawjson.Set(result, rawjson.Array(shown), "tools"))
}

// afterListing lists the server's tools on behalf of a request. Those who ask
// meanwhile share the listing, and go on in the order in which they came.
func (g *Gate) afterListing(request *wire.Message, then func(*catalog, error)) {
	if !g.catalog.wait(then) {
		return
	}
	g.background.Go(func() {
		for over := false; !over; {
			over = g.listForWaiting(listingFor(request))
		}
	})
}

// listForWaiting reports false if some wait who came after a change, and so need another listing.
func (g *Gate) listForWaiting(request *wire.Message) (over bool) {
	ctx, cancel := context.WithTimeoutCause(g.ctx, listTimeout, errors.New("no answer in time"))
	defer cancel()
	version := g.catalog.version()
	reply, listed := g.list(ctx, request, wire.Nobody{})
	for {
		served, over := g.catalog.takeWaiting(version)
		if len(served) == 0 {
			return over
		}
		for _, w := range served {
			w.then(listed, reply.Err())
		}
	}
}

// listingFor makes a tools/list in the era, and with the client, of another request.
func listingFor(request *wire.Message) *wire.Message {
	params := []byte("{}")
	for _, key := range []string{wire.MetaProtocolVersion, wire.MetaClientInfo, wire.MetaClientCapabilities} {
		if value := rawjson.Get(request.Params, wire.Meta, key); value != nil {
			params = rawjson.Set(params, value, wire.Meta, key)
		}
	}
	return wire.NewRequest(wire.MethodListTools, params)
}

// list returns a nil catalog with an error reply.
func (g *Gate) list(ctx context.Context, request *wire.Message, related wire.Peer) (*wire.Message, *catalog) {
	version := g.catalog.version()
	reply := wire.Gather(ctx, g.upstream, request, "tools", related)
	if reply.Error != nil {
		return reply, nil
	}
	listed, news := g.catalog.store(rawjson.Get(reply.Result, "tools"), version)
	if news {
		g.background.Go(func() { g.report(listed) })
	}
	return reply, listed
}

// report tells the operator what was listed, and what the lock file hides of it.
func (g *Gate) report(listed *catalog) {
	tools := listed.pins()
	if terms, err := g.Terms(); err == nil && terms.Pins != nil {
		for _, t := range listed.tools {
			if pin := terms.Pins.Check(t.name, t.pin()); pin != policy.PinHolds {
				_ = g.record(home.AuditRecord{Event: eventDrift, Tool: t.name, Basis: string(policy.ByLock), Reason: string(pin)}) // hidden either way
			}
		}
	}
	g.Listed(tools)
}
