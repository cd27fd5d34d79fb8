package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	// startPatience is how long a server that is late is still waited for, in the background.
	startPatience = 3 * time.Minute
	// metaUnavailable is the key in a listing's _meta that says which servers are missing from it, and why.
	metaUnavailable = "dev.duduclaw/unavailable"
)

var errTooSlow = errors.New("it has not answered yet")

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
		if request.Method == wire.MethodListTools && ctx.Err() == nil {
			c.noteListing(part, request)
		}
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

// listEach lists on all servers at once, on behalf of a request.
func (c client) listEach(ctx context.Context, method string, request *wire.Message, related wire.Peer) []listing {
	servers := c.gateway.terms.Load().serversOf(c.holder.agent)
	parts := make([]listing, len(servers))
	var all sync.WaitGroup
	for i, server := range servers {
		all.Go(func() { parts[i] = c.listInTime(ctx, server, method, request, related) })
	}
	all.Wait()
	return parts
}

// listInTime gives up on a server that is late, and has clients told when it does answer.
func (c client) listInTime(ctx context.Context, server, method string, request *wire.Message, related wire.Peer) listing {
	u, err := c.acquire(server)
	if err != nil {
		return listing{server: server, err: err}
	}
	due, answer := u.index.expect(method), make(chan listing, 1)
	go func() {
		defer u.leave()
		part := c.list(c.gateway.ctx, server, method, request, related)
		wasMissed := u.index.settle(method, due, part.err == nil)
		if answer <- part; wasMissed {
			c.gateway.announce(c.holder.agent, kindOf(method).changed)
		}
	}()
	ctx, cancel := context.WithDeadline(ctx, due)
	defer cancel()
	select {
	case part := <-answer:
		return part
	case <-ctx.Done():
		return listing{server: server, err: errTooSlow}
	}
}

// list lists on one server, and keeps the names.
func (c client) list(ctx context.Context, server, method string, request *wire.Message, related wire.Peer) listing {
	u, err := c.acquire(server)
	if err != nil {
		return listing{server: server, err: err}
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
		return listing{server: server, err: reply.Err()}
	}
	entries := kind.entries(c.prefixOf(server), rawjson.Get(reply.Result, kind.member))
	u.index.store(method, entries)
	return listing{server: server, entries: entries}
}

// known is what a server last listed to this client, if anything.
func (c client) known(server, method string) map[string]string {
	u, err := c.acquire(server)
	if err != nil {
		return nil
	}
	defer u.leave()
	return u.index.names(method)
}
