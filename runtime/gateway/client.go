package gateway

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A client is the sender of one HTTP request.
type client struct {
	gateway *Gateway
	holder  *holder
	server  string      // "" for all of the agent's servers as one
	session *mcpSession // nil outside a legacy session

	modern  bool
	answers inputs      // what a modern client can be asked for
	header  http.Header // set where it must mirror a tool's arguments
}

// inputs are the kinds of question that a client has declared it can answer.
type inputs struct{ elicitation, sampling, roots bool }

func inputsOf(capabilities []byte) inputs {
	has := func(name string) bool { return rawjson.IsObject(rawjson.Get(capabilities, name)) }
	return inputs{has("elicitation"), has("sampling"), has("roots")}
}

// inEraOf returns the client as a request without a session describes it.
func (c client) inEraOf(request *wire.Message) client {
	if c.modern = request.IsModern(); c.modern {
		c.answers = inputsOf(rawjson.Get(request.Params, wire.Meta, wire.MetaClientCapabilities))
	}
	return c
}

// acquire returns the upstream by which the client reaches a server.
func (c client) acquire(server string) (*upstream, error) {
	key := upstreamKey{agent: c.holder.agent, server: server, lane: c.holder.lane, version: wire.LegacyVersion}
	switch {
	case c.session != nil:
		key = c.session.keyFor(server)
	case c.modern:
		if key.version, key.answers = wire.ModernVersion, c.answers; c.answers != (inputs{}) {
			key.holder = c.holder
		}
	}
	u, err := c.gateway.pool.acquire(key)
	if err == nil {
		u.greet() // again, if the server was down
	}
	return u, err
}

// A passage is a request that has been started. It must be finished.
type passage struct {
	upstream *upstream // nil if the request went to none, or to several
	cancel   wire.Cancel
	logsTo   *outbox
}

func (p passage) finish(answered bool) {
	if !answered {
		p.cancel("the client has gone")
	}
	if p.logsTo != nil {
		p.upstream.setLogging(p.logsTo, false)
	}
	if p.upstream != nil {
		p.upstream.leave()
	}
}

// start sends a request on its way, or returns why it is turned away.
func (c client) start(ctx context.Context, request *wire.Message, o *outbox) (passage, error) {
	if c.server == "" {
		return c.startMerged(ctx, request, o)
	}
	return c.startOn(ctx, c.server, request, o)
}

func (c client) startOn(ctx context.Context, server string, request *wire.Message, o *outbox) (passage, error) {
	if c.session != nil && request.Method == wire.MethodSetLogLevel {
		c.session.setLogLevel(request.Params)
	}
	u, err := c.acquire(server)
	if err != nil {
		return passage{}, err
	}
	if err = c.checkParams(ctx, u, request); err == nil {
		err = c.charge(ctx, u, request)
	}
	if u.isContended() {
		// Let other requests that are ready get this far, so that one reading of the rules serves them all.
		request.Arrived = time.Now()
		runtime.Gosched()
	}
	if err == nil {
		err = c.checkStillWanted(ctx)
	}
	if err != nil {
		u.leave()
		return passage{}, err
	}
	p := passage{upstream: u, cancel: wire.Settled}
	if c.modern && rawjson.Get(request.Params, wire.Meta, wire.MetaLogLevel) != nil {
		p.logsTo = o
		u.setLogging(o, true)
	}
	var caller wire.Caller = o
	switch request.Method {
	case wire.MethodInitialize:
		request = request.WithParam(u.hello())
	case wire.MethodSubscribe, wire.MethodUnsubscribe:
		if caller = c.session.track(u, request, caller); caller == nil {
			return p, nil
		}
	}
	if o.isEnded() { // the client has cancelled it meanwhile
		return p, nil
	}
	c.session.startCall(request.ID)
	p.cancel = u.Request(request, caller)
	return p, nil
}

// checkStillWanted comes last, as a body or a server's listing can take minutes to arrive.
func (c client) checkStillWanted(ctx context.Context) error {
	switch {
	case c.gateway.ctx.Err() != nil:
		return ended(c.gateway.ctx)
	case !c.holder.isValid():
		return errKeyUnknown
	case c.session != nil && c.session.ctx.Err() != nil:
		return errSessionGone
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	}
	return nil
}

// charge takes a read or a write from the key's buckets.
func (c client) charge(ctx context.Context, u *upstream, request *wire.Message) error {
	buckets := &c.holder.buckets
	switch request.Method {
	case wire.MethodCallTool:
		if !buckets.read.isLimited() && !buckets.write.isLimited() {
			return nil
		}
		if u.Effect(ctx, request) != policy.Read {
			return buckets.write.take("writes")
		}
	case wire.MethodReadResource, wire.MethodGetPrompt:
	default:
		return nil
	}
	return buckets.read.take("reads")
}

// answer settles a request without a server.
func answer(request *wire.Message, caller wire.Caller, result string) (passage, error) {
	caller.Reply(wire.NewResult(request, []byte(result)))
	return passage{cancel: wire.Settled}, nil
}

// inBackground runs a request that takes several steps, so that its caller can be written to meanwhile.
func (c client) inBackground(request *wire.Message, run func(ctx context.Context)) (passage, error) {
	c.session.startCall(request.ID)
	ctx, cancel := context.WithCancel(c.holder.ctx)
	go func() {
		defer cancel()
		run(ctx)
	}()
	return passage{cancel: func(string) { cancel() }}, nil
}
