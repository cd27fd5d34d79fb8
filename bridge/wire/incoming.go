package wire

import (
	"maps"
	"slices"
	"sync"
)

// Incoming keeps track of the requests that one sender has in flight, so that
// it can cancel them by id and gets no reply to those that it cancelled.
type Incoming struct {
	sender Peer

	mu    sync.Mutex
	calls map[string]*incomingCall
	idle  chan struct{} // non-nil while somebody waits in Idle
}

// An incomingCall is the Caller of one request.
type incomingCall struct {
	Peer
	table   *Incoming
	request *Message
	respond func(*Message)

	// Guarded by the table's lock.
	cancel    Cancel
	cancelled bool
}

// newIncoming returns an empty table. Messages related to a request go to sender.
func newIncoming(sender Peer) *Incoming {
	return &Incoming{sender: sender, calls: map[string]*incomingCall{}}
}

// Serve passes a request to a peer, and its reply to respond.
func (in *Incoming) Serve(request *Message, to Peer, respond func(*Message)) {
	call := &incomingCall{Peer: in.sender, table: in, request: request, respond: respond}
	in.mu.Lock()
	_, taken := in.calls[string(request.ID)]
	if !taken {
		in.calls[string(request.ID)] = call
	}
	in.mu.Unlock()
	if taken {
		respond(NewError(request, &Error{Code: CodeInvalidRequest, Message: "a request with this id is in flight already; give each request its own id"}))
		return
	}

	cancel := to.Request(request, call)
	in.mu.Lock()
	call.cancel = cancel
	cancelled := call.cancelled
	in.mu.Unlock()
	if cancelled {
		cancel("")
	}
}

func (call *incomingCall) Reply(reply *Message) {
	in := call.table
	in.mu.Lock()
	current := in.calls[string(call.request.ID)] == call
	if current {
		delete(in.calls, string(call.request.ID))
	}
	waited := in.idle != nil
	in.mu.Unlock()
	if current {
		call.respond(reply)
	}
	if waited {
		in.signalIfIdle()
	}
}

// Cancel withdraws the request with that id, and reports whether there was one.
func (in *Incoming) Cancel(id []byte, reason string) bool {
	in.mu.Lock()
	call, ok := in.calls[string(id)]
	if !ok {
		in.mu.Unlock()
		return false
	}
	delete(in.calls, string(id))
	call.cancelled = true
	cancel := call.cancel
	in.mu.Unlock()
	if cancel != nil {
		cancel(reason)
	}
	in.signalIfIdle()
	return true
}

// Requests lists the requests in flight.
func (in *Incoming) Requests() []*Message {
	in.mu.Lock()
	calls := slices.Collect(maps.Values(in.calls))
	in.mu.Unlock()
	requests := make([]*Message, len(calls))
	for i, call := range calls {
		requests[i] = call.request
	}
	return requests
}

// CancelAll withdraws every request in flight.
func (in *Incoming) CancelAll(reason string) {
	for _, request := range in.Requests() {
		in.Cancel(request.ID, reason)
	}
}

// Idle returns a channel that is closed once no request is in flight.
func (in *Incoming) Idle() <-chan struct{} {
	in.mu.Lock()
	if in.idle == nil {
		in.idle = make(chan struct{})
	}
	idle := in.idle
	in.mu.Unlock()
	in.signalIfIdle()
	return idle
}

func (in *Incoming) signalIfIdle() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.idle != nil && len(in.calls) == 0 {
		close(in.idle)
		in.idle = nil
	}
}
