package wire

import "context"

// A Peer is one side of a conversation: a server as a client sees it, or the
// other way round. Its methods are safe for concurrent use, keep the order of
// one goroutine's messages, and never wait for the other side, so a relay needs
// no goroutine per call. They may call back before they return: hold no lock.
type Peer interface {
	// Request sends a request. Unless it is cancelled first, caller gets
	// exactly one reply, under the request's own id, whatever goes wrong.
	// Ids need not be unique among callers.
	Request(request *Message, caller Caller) Cancel
	// Notify sends a notification.
	Notify(notification *Message)
}

// A Caller gets the reply to one request. As a Peer it gets what is known to
// belong to that request: its progress, the notifications of its subscription,
// and whatever else arrives on its own HTTP stream.
type Caller interface {
	Peer
	Reply(reply *Message)
}

// Cancel withdraws a request. Calling it late, or twice, is harmless.
type Cancel func(reason string)

// Settled is the Cancel of a request that has been answered already.
func Settled(string) {}

// A Pipe is a Peer that leads to a server. Whoever opens one hands it the Peer
// that gets the server's messages that belong to no request.
type Pipe interface {
	Peer
	// Close fails the requests in flight and ends the process or session.
	Close() error
}

// OnReply makes a Caller from a function, and a Peer for the related messages.
func OnReply(related Peer, reply func(*Message)) Caller { return &replyFunc{related, reply} }

type replyFunc struct {
	Peer
	reply func(*Message)
}

func (f *replyFunc) Reply(reply *Message) { f.reply(reply) }

// Fail answers a request with an error at once.
func Fail(request *Message, caller Caller, cause error) Cancel {
	caller.Reply(NewError(request, cause))
	return Settled
}

// Nobody is the Peer that drops notifications, answers ping and knows no other method.
type Nobody struct{}

// Request implements Peer.
func (Nobody) Request(request *Message, caller Caller) Cancel {
	if request.Method == MethodPing {
		caller.Reply(NewResult(request, []byte("{}")))
		return Settled
	}
	return Fail(request, caller, &Error{Code: CodeMethodNotFound, Message: "method not found: " + request.Method})
}

// Notify implements Peer.
func (Nobody) Notify(*Message) {}

// RoundTrip sends a request and waits for its reply, which is an error reply
// if ctx ends first. It must not run inside a method of a Peer.
func RoundTrip(ctx context.Context, to Peer, request *Message, related Peer) *Message {
	replies := make(chan *Message, 1)
	cancel := to.Request(request, OnReply(related, func(reply *Message) { replies <- reply }))
	select {
	case reply := <-replies:
		return reply
	case <-ctx.Done():
		cancel(context.Cause(ctx).Error())
		return NewError(request, context.Cause(ctx))
	}
}

// Call makes a request of our own and returns its result.
func Call(ctx context.Context, to Peer, method string, params []byte) ([]byte, error) {
	reply := RoundTrip(ctx, to, NewRequest(method, params), Nobody{})
	return reply.Result, reply.Err()
}
