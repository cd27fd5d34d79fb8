package gateway

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
)

// maxBacklog is how much may wait for one slow reader, beside its reply, before it is cut off.
const maxBacklog = 16 << 20

// An outbox holds the messages for one HTTP response, so that a server never waits for a client.
type outbox struct {
	// asked gets what a server asks of the client.
	asked wire.Peer
	wake  chan struct{}

	mu      sync.Mutex
	queue   []*wire.Message
	backlog int
	reply   *wire.Message
	ended   bool
}

func newOutbox(asked wire.Peer) *outbox { return &outbox{asked: asked, wake: make(chan struct{}, 1)} }

// Request implements wire.Peer.
func (o *outbox) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	return o.asked.Request(request, caller)
}

// Notify implements wire.Peer.
func (o *outbox) Notify(m *wire.Message) { o.offer(m) }

// offer reports whether the response could still take a message.
func (o *outbox) offer(m *wire.Message) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.ended {
		return false
	}
	if o.backlog > maxBacklog {
		o.ended = true
	} else {
		o.queue, o.backlog = append(o.queue, m), o.backlog+m.Len()
	}
	signal(o.wake)
	return !o.ended
}

// Reply implements wire.Caller. A nil reply ends the response without one.
func (o *outbox) Reply(reply *wire.Message) {
	o.mu.Lock()
	if !o.ended {
		o.reply, o.ended = reply, true
	}
	o.mu.Unlock()
	signal(o.wake)
}

func (o *outbox) isEnded() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.ended
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (o *outbox) take() (queue []*wire.Message, reply *wire.Message, ended bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	queue, o.queue, o.backlog = o.queue, nil, 0
	return queue, o.reply, o.ended
}

// A delivery says how an outbox becomes a response.
type delivery struct {
	request *wire.Message   // nil for a stream that answers none
	owner   context.Context // of the key or session
	endless bool            // it ends when the gateway stops listening
	// streams says whether the client takes events. If not, it gets only the reply.
	streams bool
	status  func(reply *wire.Message) int
}

func acceptsEvents(r *http.Request) bool {
	for _, accepted := range r.Header["Accept"] {
		if strings.Contains(accepted, "text/event-stream") {
			return true
		}
	}
	return false
}

// deliver writes a lone reply as JSON, and turns to events once there is more
// to say or the wait gets long. It reports whether it got to the reply.
func (c client) deliver(w http.ResponseWriter, r *http.Request, o *outbox, d delivery) (answered bool) {
	defer o.Reply(nil)
	var stopping <-chan struct{}
	if d.endless {
		stopping = c.gateway.listening.Done()
	}
	beat := time.NewTimer(heartbeat)
	defer beat.Stop()
	begun, due := false, d.request == nil
	for {
		queue, reply, over := o.take()
		if reply != nil && !begun && (len(queue) == 0 || !d.streams) {
			writeMessage(w, d.status(reply), reply)
			return true
		}
		if reply != nil {
			queue = append(queue, reply)
		}
		if d.streams && (due || over || len(queue) > 0) {
			if !begun {
				begun = true
				beginEvents(w)
			}
			events := make([]event, len(queue))
			for i, m := range queue {
				events[i] = eventOf(m)
			}
			if writeEvents(w, events...) != nil {
				return reply != nil
			}
			beat.Reset(heartbeat)
		}
		if over {
			if !begun {
				w.WriteHeader(http.StatusAccepted)
			}
			return reply != nil
		}
		due = false
		select {
		case <-o.wake:
		case <-beat.C:
			due = true
		case <-r.Context().Done():
			return false
		case <-stopping:
			if begun && d.request != nil {
				_ = writeEvents(w, eventOf(wire.NewListenEnd(d.request))) // it ends either way
			}
			return false
		case <-d.owner.Done():
			if !begun {
				refuse(w, d.request, ended(d.owner))
			} else if d.request != nil {
				_ = writeEvents(w, eventOf(wire.NewError(d.request, ended(d.owner)))) // it ends either way
			}
			return false
		}
	}
}
