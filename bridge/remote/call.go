package remote

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// lingerTime is how long a stream may stay open after its reply. Reading it to
// the end lets its connection serve the next request.
const lingerTime = time.Second

const maxIdleWorkers = 64

// A call is one request, from its POST until its stream has ended.
type call struct {
	*pipe
	request *wire.Message
	version string // the revision that a modern request names; "" in the older era

	ctx      context.Context
	abort    context.CancelFunc
	silence  *time.Timer
	after    <-chan struct{} // the turn that comes before it
	turnDone func()          // nil unless later messages wait for the reply

	sent, settled atomic.Bool
	waiting       atomic.Bool // for a reply on the shared stream of HTTP+SSE
}

func (p *pipe) start(request *wire.Message) {
	c := &call{pipe: p, request: request, version: rawjson.GetText(request.Params, wire.Meta, wire.MetaProtocolVersion)}
	c.ctx, c.abort = context.WithCancel(p.ctx)
	p.mu.Lock()
	p.calls[string(request.ID)] = c
	if c.after = p.turn; request.Method == wire.MethodInitialize {
		c.after, c.turnDone = p.takeTurn()
	}
	c.silence = time.AfterFunc(p.timeout, c.onSilence)
	p.mu.Unlock()
	select {
	case p.work <- c:
	default:
		go p.worker(c)
	}
}

// worker runs calls one after another, as growing a new goroutine's stack for each is slow.
func (p *pipe) worker(c *call) {
	for c.run(); p.idleWorkers.Add(1) <= maxIdleWorkers; c.run() {
		select {
		case c = <-p.work:
			p.idleWorkers.Add(-1)
		case <-p.ctx.Done():
			return
		}
	}
	p.idleWorkers.Add(-1)
}

func (c *call) run() {
	defer c.end()
	await(c.ctx, c.after)
	c.mu.Lock()
	err := c.lost
	c.mu.Unlock()
	if err == nil && c.ctx.Err() == nil {
		err = c.exchange()
	}
	if err != nil && c.settle() {
		c.Fail(c.request.ID, err)
	}
}

func (c *call) end() {
	c.silence.Stop()
	c.abort()
	c.settle()
}

// settle takes the call off the table, and reports whether it was still on it.
func (c *call) settle() bool {
	if c.settled.Swap(true) {
		return false
	}
	c.mu.Lock()
	delete(c.calls, string(c.request.ID))
	c.mu.Unlock()
	if c.turnDone != nil {
		c.turnDone()
	}
	return true
}

// giveUp fails a call from outside its worker. It is stopped first, so that one
// which is found unsent stays so.
func (c *call) giveUp(cause error) bool {
	if !c.settle() {
		return false
	}
	c.abort()
	c.Fail(c.request.ID, c.interrupted(cause))
	return true
}

// succeed passes on the server's reply.
func (c *call) succeed(reply *wire.Message) {
	switch {
	case reply.Result == nil:
	case c.request.Method == wire.MethodInitialize:
		c.updateSession(func(s *session) { s.learn(c.request, reply) })
	case c.version != "":
		reply = c.mirrors.learn(c.request.Method, reply, c.log)
	}
	if !c.settle() {
		return
	}
	c.ReceiveFor(c.request.ID, reply)
	if c.silence.Reset(lingerTime); c.waiting.Load() {
		c.abort()
	}
}

// interrupted is the error for a call that failed without the server's word on it.
func (c *call) interrupted(cause error) error {
	switch {
	case errors.Is(cause, wire.ErrNotRun):
		return cause
	case !c.sent.Load():
		return wire.Mark(cause, wire.ErrNotRun)
	case c.request.Method == wire.MethodCallTool:
		return fmt.Errorf("%w; the outcome is unknown, so check whether the tool ran before calling it again", cause)
	}
	return cause
}

// heard restarts the wait for news of the call.
func (c *call) heard() {
	if c != nil && !c.settled.Load() {
		c.silence.Reset(c.timeout)
	}
}

func (c *call) onSilence() {
	switch method := c.request.Method; {
	case c.settled.Load():
		c.abort()
	case method == wire.MethodListen || method == methodEventStream:
	case len(c.Incoming().Requests()) > 0: // the server may be waiting for a person
		c.heard()
	case c.giveUp(c.endpoint.errorf("sent nothing for %s (its timeout)", c.timeout)):
		c.cancelRemotely(wire.NewNotification(wire.NotifyCancelled, rawjson.Set(nil, c.request.ID, "requestId")))
	}
}

// withdraw acts on a cancellation of one of our requests.
func (p *pipe) withdraw(cancellation *wire.Message) {
	if c := p.find(rawjson.Get(cancellation.Params, "requestId")); c != nil && c.settle() {
		c.abort()
		c.cancelRemotely(cancellation)
	}
}

// cancelRemotely tells a server of the older era, to which a closed stream means nothing.
func (c *call) cancelRemotely(cancellation *wire.Message) {
	if c.version == "" && c.sent.Load() && c.request.Method != wire.MethodInitialize {
		c.notifyInTurn(cancellation)
	}
}

// receive takes the data of an event or body. The call whose stream it is may be nil.
func (p *pipe) receive(owner *call, data []byte) (understood bool) {
	m, err := wire.Parse(data)
	if err != nil {
		for element := range rawjson.Elements(data) { // revision 2025-03-26 had batches
			understood = rawjson.IsObject(element) && p.receive(owner, element) || understood
		}
		return understood
	}
	var stream []byte
	if owner != nil {
		stream = owner.request.ID
	}
	if !m.IsReply() {
		if m.Method == wire.NotifyProgress {
			p.find(rawjson.Get(m.Params, wire.MetaProgressToken)).heard() // a Conn's tokens are its ids
		}
		owner.heard()
		p.ReceiveFor(stream, m)
	} else if c := p.find(m.ID); c != nil {
		c.succeed(m)
	} else if owner != nil && m.Error != nil {
		owner.succeed(relabel(m, stream))
	} else {
		p.Receive(m)
	}
	return true
}

// relabel puts an error whose id is null, absent or made up under id.
func relabel(reply *wire.Message, id []byte) *wire.Message {
	relabelled, err := wire.Parse(rawjson.Set(reply.Bytes(), id, "id"))
	if err != nil {
		return wire.NewError(&wire.Message{ID: id}, err)
	}
	return relabelled
}

func (p *pipe) find(id []byte) *call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.calls[string(id)]
}

func (p *pipe) inFlight() []*call {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.calls))
}
