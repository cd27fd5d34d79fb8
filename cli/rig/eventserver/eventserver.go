// Package eventserver is an MCP Events server for tests. It shares no protocol
// code with duduclaw.
package eventserver

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// Event is the one kind of event that the server has.
const Event = "incident.created"

// Options say what kind of server it is.
type Options struct {
	Modes        []string           // the delivery modes that it has
	Sketch       bool               // speak the earlier sketch, in the older era
	NoCapability bool               // declare no events capability
	NoList       bool               // know no events/list
	Heartbeat    time.Duration      // granted to streams; default 30 s
	Grant        time.Duration      // until refreshBefore; default an hour
	NextPoll     time.Duration      // default 1 ms
	SigningKey   ed25519.PrivateKey // published in its server card, and used for v1a
}

// A Request is one that the server received.
type Request struct {
	Method string
	Header http.Header
	Params Params
}

// Params holds the parameters of every method.
type Params struct {
	Name      string
	Arguments json.RawMessage
	Cursor    *string
	MaxAgeMs  int64
	TTLMs     int64
	Delivery  struct{ Mode, URL, Secret string }
	RequestID json.RawMessage
}

// A Server keeps a log of events, in which a cursor is a position.
type Server struct {
	ctx    context.Context
	client *http.Client
	handed atomic.Int64 // counts the events that it has sent, or tried to

	mu       sync.Mutex
	options  Options
	events   []object
	changed  chan struct{} // closed and replaced at each change
	requests []Request
	hooks    map[string]*Hook // by URL
	inboxes  map[chan notification]string
}

type object = map[string]any

type notification struct {
	method string
	params object
}

// New returns a server that delivers until ctx ends.
func New(ctx context.Context, options Options) *Server {
	return &Server{
		ctx:     ctx,
		client:  &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: senders}},
		options: options,
		changed: make(chan struct{}),
		hooks:   map[string]*Hook{},
		inboxes: map[chan notification]string{},
	}
}

// Emit adds an event with that JSON data, and returns its id.
func (s *Server) Emit(data string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := fmt.Sprint("evt_", len(s.events)+1)
	s.events = append(s.events, object{"eventId": id, "name": Event, "timestamp": time.Now().UTC(), "data": json.RawMessage(data)})
	close(s.changed)
	s.changed = make(chan struct{})
	return id
}

// Requests lists the requests for a method so far.
func (s *Server) Requests(method string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return r.Method != method })
}

// SetModes changes the delivery modes, and tells those who listen.
func (s *Server) SetModes(modes ...string) {
	s.mu.Lock()
	s.options.Modes = modes
	s.mu.Unlock()
	s.broadcast("subscriptions/listen", notification{"notifications/events/list_changed", object{}})
}

// Push sends notifications/events/KIND on every open stream.
func (s *Server) Push(kind string, params map[string]any) {
	s.broadcast("events/stream", notification{"notifications/events/" + kind, params})
}

func (s *Server) broadcast(method string, n notification) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for inbox, opened := range s.inboxes {
		if opened == method {
			inbox <- n
		}
	}
}

func (s *Server) openInbox(method string) (inbox chan notification, closeInbox func()) {
	inbox = make(chan notification, 64)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inboxes[inbox] = method
	return inbox, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.inboxes, inbox)
	}
}

// position reads a cursor, of which null means now.
func (s *Server) position(cursor *string) int {
	if cursor != nil {
		position, _ := strconv.Atoi(*cursor)
		return position
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.events)
}

// after returns up to limit events past a position, and a channel that is closed when there are more.
func (s *Server) after(position, limit int) ([]object, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	events := s.events[min(position, len(s.events)):min(position+limit, len(s.events))]
	s.handed.Add(int64(len(events)))
	return events, s.changed
}
