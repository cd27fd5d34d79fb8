package gateway

import (
	"context"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/runtime/reconcile"
)

// ServerKind is the kind of the conditions that Recheck yields. Their keys are AGENT/SERVER.
const ServerKind = "server"

// An outage is a server's failure to list its tools for a client of /mcp.
type outage struct {
	client  client
	server  string
	request *wire.Message
	at      time.Time
}

// noteListing keeps track of the servers whose tools are missing.
func (c client) noteListing(part listing, request *wire.Message) {
	g, key := c.gateway, c.holder.agent+"/"+part.server
	var known bool
	if part.err == nil {
		_, known = g.outages.LoadAndDelete(key)
	} else {
		_, known = g.outages.Swap(key, &outage{c, part.server, request, time.Now()})
	}
	if known == (part.err == nil) && g.Changed != nil {
		g.Changed(key)
	}
}

// Recheck is the reconcile.Reconciler that tries a failed server again, for as
// long as clients have been asking for it, and tells them when it is back.
func (g *Gateway) Recheck(ctx context.Context, key string) (reconcile.Result, error) {
	value, _ := g.outages.Load(key)
	if o, ok := value.(*outage); ok && o.matters() {
		ctx, cancel := context.WithTimeoutCause(ctx, serverPatience, errTooSlow)
		defer cancel()
		if part := o.client.list(ctx, o.server, wire.MethodListTools, o.request, wire.Nobody{}); part.err != nil {
			return reconcile.Result{Fix: `its tools are missing from /mcp; "duduclaw tools ` + o.client.holder.agent + `" tries it by hand`}, part.err
		}
		g.announce(o.client.holder.agent, listChanges()...)
	}
	if !g.outages.CompareAndDelete(key, value) && value != nil {
		return reconcile.Result{After: time.Second}, nil // it has failed again meanwhile
	}
	return reconcile.Result{Gone: true}, nil
}

func (o *outage) matters() bool {
	c := o.client
	if !c.holder.isValid() || !c.gateway.terms.Load().grants(c.holder.agent, o.server) {
		return false
	}
	if c.session != nil && c.session.apart.Load() && c.session.ctx.Err() != nil {
		return false // nobody could use the connection that would be tried
	}
	return time.Since(o.at) < upstreamLifetime || c.session != nil && c.session.isListening()
}
