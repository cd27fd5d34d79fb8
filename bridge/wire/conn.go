package wire

import (
	"bytes"
	"maps"
	"strconv"
	"sync"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A Conn is the Peer at the far end of a flat stream of messages. It pairs
// replies, progress, subscriptions and cancellations with their requests in
// both directions, so that many callers can share one connection.
type Conn struct {
	send     func(*Message)
	incoming *Incoming
	local    Peer

	mu       sync.Mutex
	outgoing map[string]*outgoing // by the id that was sent
	highest  int64                // the highest of the callers' ids that was sent as it was
	invented int64
	failure  error
}

type outgoing struct {
	request       *Message // under the caller's id
	caller        Caller
	progressToken []byte // the caller's
}

// NewConn returns a Conn that writes with send, which must not block. What
// the far end sends of its own accord goes to local.
func NewConn(send func(*Message), local Peer) *Conn {
	c := &Conn{send: send, local: local, outgoing: map[string]*outgoing{}, highest: -1}
	c.incoming = newIncoming(c)
	return c
}

// Request implements Peer.
func (c *Conn) Request(request *Message, caller Caller) Cancel {
	call := &outgoing{request, caller, rawjson.Get(request.Params, Meta, MetaProgressToken)}
	c.mu.Lock()
	if failure := c.failure; failure != nil {
		c.mu.Unlock()
		return Fail(request, caller, Mark(failure, ErrNotRun))
	}
	id := c.uniqueID(request.ID)
	c.outgoing[string(id)] = call
	c.mu.Unlock()

	sent := request.WithID(id)
	if call.progressToken != nil && !bytes.Equal(call.progressToken, id) {
		sent = sent.WithParam(id, Meta, MetaProgressToken) // callers' tokens collide too
	}
	c.send(sent)
	return func(reason string) {
		if c.take(id) == nil {
			return
		}
		params := rawjson.Set(nil, id, "requestId")
		if reason != "" {
			params = rawjson.Set(params, rawjson.Quote(reason), "reason")
		}
		c.send(NewNotification(NotifyCancelled, params))
	}
}

// uniqueID keeps a caller's id while ids count upwards within what JavaScript
// can hold. No id is ever sent twice, so a late reply finds no other caller.
func (c *Conn) uniqueID(id []byte) []byte {
	const maxSafeInteger = 1<<53 - 1
	if len(id) > 0 && id[0] >= '0' && id[0] <= '9' {
		if n, err := strconv.ParseInt(string(id), 10, 64); err == nil && n > c.highest && n <= maxSafeInteger {
			c.highest = n
			return id
		}
	}
	c.invented++
	return append(strconv.AppendInt([]byte(`"dc-`), c.invented, 10), '"')
}

// Notify implements Peer.
func (c *Conn) Notify(notification *Message) { c.send(notification) }

// Receive takes a message from the far end.
func (c *Conn) Receive(m *Message) { c.ReceiveFor(nil, m) }

// ReceiveFor takes a message that arrived on the stream of the request sent
// under id. An error reply with no id of its own fails that request.
func (c *Conn) ReceiveFor(id []byte, m *Message) {
	switch {
	case m.IsReply():
		c.receiveReply(id, m)
	case m.IsRequest():
		c.incoming.Serve(m, c.owner(id), c.send)
	case m.Method == NotifyCancelled:
		c.receiveCancel(m)
	case m.Method == NotifyProgress:
		if call := c.find(rawjson.Get(m.Params, MetaProgressToken)); call != nil && call.progressToken != nil {
			call.caller.Notify(m.WithParam(call.progressToken, MetaProgressToken))
		}
	default:
		if subscription := rawjson.Get(m.Params, Meta, MetaSubscriptionID); subscription == nil {
			c.owner(id).Notify(m)
		} else if call := c.find(subscription); call != nil {
			call.caller.Notify(m.WithParam(call.request.ID, Meta, MetaSubscriptionID))
		}
	}
}

func (c *Conn) receiveReply(stream []byte, reply *Message) {
	if reply.ID == nil || string(reply.ID) == "null" {
		if stream == nil {
			stream = c.onlyPending()
		}
		if reply.Error != nil {
			if call := c.take(stream); call != nil {
				call.caller.Reply(newReply(call.request.ID, `,"error":`, reply.Error))
			}
		}
		return
	}
	call := c.take(reply.ID)
	if call == nil {
		return
	}
	if call.request.Method == MethodListen && rawjson.Get(reply.Result, Meta, MetaSubscriptionID) != nil {
		reply = reply.WithResult(call.request.ID, Meta, MetaSubscriptionID)
	}
	call.caller.Reply(reply.WithID(call.request.ID))
}

func (c *Conn) receiveCancel(m *Message) {
	id := rawjson.Get(m.Params, "requestId")
	if c.incoming.Cancel(id, rawjson.GetText(m.Params, "reason")) {
		return
	}
	// On stdio, this is also how a server ends a subscription of ours.
	if call := c.find(id); call != nil && call.request.Method == MethodListen {
		c.Fail(id, &Error{Code: CodeInternal, Message: "the server ended the subscription"})
	}
}

// Fail answers the request sent under id with an error, unless it is settled.
func (c *Conn) Fail(id []byte, cause error) {
	if call := c.take(id); call != nil {
		Fail(call.request, call.caller, cause)
	}
}

// Pending reports whether the request sent under id still awaits its reply.
func (c *Conn) Pending(id []byte) bool { return c.find(id) != nil }

// Incoming is the table of the requests that the far end has made.
func (c *Conn) Incoming() *Incoming { return c.incoming }

// FailAll fails every request of ours, in flight or yet to come. Those yet to
// come are marked ErrNotRun.
func (c *Conn) FailAll(cause error) {
	c.mu.Lock()
	calls := maps.Clone(c.outgoing)
	clear(c.outgoing)
	if c.failure == nil {
		c.failure = cause
	}
	c.mu.Unlock()
	for _, call := range calls {
		Fail(call.request, call.caller, cause)
	}
}

// Shutdown is FailAll, and also cancels the requests of the far end.
func (c *Conn) Shutdown(cause error) {
	c.FailAll(cause)
	c.incoming.CancelAll("the connection closed")
}

func (c *Conn) owner(id []byte) Peer {
	if call := c.find(id); call != nil {
		return call.caller
	}
	return c.local
}

func (c *Conn) find(id []byte) *outgoing {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.outgoing[string(id)]
}

func (c *Conn) take(id []byte) *outgoing {
	c.mu.Lock()
	defer c.mu.Unlock()
	call := c.outgoing[string(id)]
	delete(c.outgoing, string(id))
	return call
}

// onlyPending is the one request that an error without an id can be about.
func (c *Conn) onlyPending() (id []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for sent, call := range c.outgoing {
		if call.request.Method == MethodListen {
			continue
		}
		if id != nil {
			return nil
		}
		id = []byte(sent)
	}
	return id
}
