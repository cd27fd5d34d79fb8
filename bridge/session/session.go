// Package session keeps one conversation with a server going, whichever era of
// the protocol each side speaks and however often the connection is replaced.
//
// A Session dials at the first request. Where client and server share an era,
// messages pass as they are; otherwise they are translated. A request with
// neither a handshake before it nor a revision in it counts as legacy, so a
// caller that only wants an answer needs to know nothing about eras.
package session

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
)

// Past a burst, connections are spaced out, so that a server that keeps dying
// is not started as fast as requests arrive.
const (
	connectBurst    = 8
	connectInterval = time.Second
)

var errClosed = errors.New("the connection to the server is closed")

// Options describe a Session.
type Options struct {
	// Dial opens a new connection, whose unrelated messages go to client. It may block.
	Dial func(client wire.Peer) (wire.Pipe, error)
	// Client gets the messages that belong to no request. It hears of changed
	// lists even if it never initialized.
	Client wire.Peer
	// Era pins the server's era.
	Era schema.Era
	// Probe asks for the era before a legacy client's initialize too. That suits
	// HTTP, where it is quick and harmless, and a modern server may take initialize.
	Probe bool
	// Shared says that requests come from several clients, so that a legacy
	// server's question is refused when it could be meant for more than one.
	Shared bool
	Log    *slog.Logger
}

// A Session is a wire.Pipe that outlives its connections.
type Session struct {
	options   Options
	ctx       context.Context // ends at Close
	stop      context.CancelFunc
	running   sync.WaitGroup // a goroutine for each link
	connects  *rate.Limiter
	exchanges exchanges

	mu       sync.Mutex
	link     *link   // the one in use or being opened, if any
	previous *link   // the one retired last
	queue    []*call // what waits for link to be ready
	pinned   schema.Era
	era      schema.Era    // in which the server last answered
	stale    bool          // whether the client may have missed a change
	delay    time.Duration // before the next connection that only subscriptions need

	// What a new link must be told.
	hello      []byte // the params of a legacy client's initialize
	logLevel   []byte
	subscribed map[string]bool // a legacy client's resources
	listeners  map[*listener]bool
}

// New returns a Session that has not dialled yet.
func New(options Options) *Session {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if options.Client == nil {
		options.Client = wire.Nobody{}
	}
	s := &Session{
		options:    options,
		pinned:     options.Era,
		connects:   rate.NewLimiter(rate.Every(connectInterval), connectBurst),
		subscribed: map[string]bool{},
		listeners:  map[*listener]bool{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Request implements wire.Peer.
func (s *Session) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	if request.Method == wire.MethodInitialize {
		s.introduce(request.Params)
	} else if cancel := s.exchanges.resume(request, caller); cancel != nil {
		return cancel
	}
	c := &call{Caller: caller, session: s, request: request}
	s.dispatch(c)
	return c.steps.Cancel
}

// introduce remembers a legacy client's handshake. A legacy server takes only
// one, so a link that began with another is replaced.
func (s *Session) introduce(hello []byte) {
	if hello == nil {
		hello = []byte("{}")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hello = hello
	if l := s.link; l != nil && (!l.ready || l.era == schema.EraLegacy) && !bytes.Equal(l.hello, hello) {
		s.retire()
	}
	s.stale = s.stale && s.options.Shared // a newcomer has missed nothing, but others may have
}

// dispatch starts a call, or queues it until there is a link.
func (s *Session) dispatch(c *call) {
	s.mu.Lock()
	l, initialized := s.link, s.hello != nil
	switch {
	case s.ctx.Err() != nil:
		s.mu.Unlock()
		c.fail(errClosed)
	case l != nil && l.ready:
		l.hold()
		s.mu.Unlock()
		c.start(l, initialized)
		l.release()
	default:
		s.queue = append(s.queue, c)
		s.connect()
		s.mu.Unlock()
	}
}

// Notify implements wire.Peer. A notification alone starts no server.
func (s *Session) Notify(notification *wire.Message) {
	if notification.Method == wire.NotifyInitialized {
		return // each link sends its own
	}
	s.mu.Lock()
	connected := s.link != nil
	s.mu.Unlock()
	if connected {
		s.dispatch(&call{session: s, request: notification})
	}
}

// Pin replaces Options.Era for the connections to come.
func (s *Session) Pin(era schema.Era) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pinned = era
}

// Reconnect moves to a new connection, as the server's definition has changed.
// Calls in flight finish on the old one.
func (s *Session) Reconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.era = ""
	if s.link != nil {
		s.retire()
	}
	if s.previous != nil {
		s.connect()
	}
}

// Close implements wire.Pipe. It waits until every connection has ended.
func (s *Session) Close() error {
	s.mu.Lock()
	s.stop()
	queue, listeners := s.queue, s.listeners
	s.queue, s.listeners = nil, map[*listener]bool{}
	s.mu.Unlock()
	for _, c := range queue {
		c.fail(errClosed)
	}
	for listener := range listeners {
		wire.Fail(listener.request, listener.Caller, errClosed)
	}
	s.running.Wait()
	s.exchanges.abandonAll()
	return nil
}
