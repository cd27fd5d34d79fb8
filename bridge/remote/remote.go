// Package remote reaches an MCP server over HTTP: Streamable HTTP in both eras,
// and the HTTP+SSE transport of revision 2024-11-05.
//
// It never sends a tool call twice unless the server turned it away. A failure
// is marked wire.ErrNotRun if the request provably had no effect, and
// wire.ErrConnectionLost if the session is gone; starting a new one is up to
// the caller.
package remote

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
)

const (
	defaultTimeout = 10 * time.Minute
	// closeTime bounds the goodbye to a server, and the wait for the answers
	// to what was in flight when its session was lost.
	closeTime = 2 * time.Second
)

// Options describe one connection.
type Options struct {
	Name    string // the server's, for errors
	Server  schema.Server
	Secrets schema.SecretValues
	HTTP    *http.Client // from package egress

	// Credentials are needed for OAuth. Without them, the server's bearer
	// token is sent, if it has one.
	Credentials Credentials
	// RereadBearer, if set, gives the bearer secret's value as it is now, or "" if that cannot be had.
	RereadBearer func(context.Context) (string, error)

	Client wire.Peer // gets what the server sends of its own accord
	Log    *slog.Logger
}

type pipe struct {
	*wire.Conn
	endpoint     *endpoint
	log          *slog.Logger
	transport    schema.Transport
	serverStream *bool
	timeout      time.Duration

	ctx  context.Context // ends when the pipe has closed
	stop context.CancelFunc

	session atomic.Pointer[session]
	mirrors mirrors
	readers sync.Pool // of *sse.Reader

	work        chan *call // to an idle worker
	idleWorkers atomic.Int32

	mu       sync.Mutex
	calls    map[string]*call
	turn     chan struct{} // closed once what must arrive before the next request has
	lost     error         // why the session is gone
	closed   bool
	listened bool // the server's own stream has been started
}

// Dial returns a pipe to the server. It connects when the first message is sent.
func Dial(options Options) (wire.Pipe, error) {
	endpoint, err := newEndpoint(options)
	if err != nil {
		return nil, fmt.Errorf("server %q: %w", options.Name, err)
	}
	p := &pipe{
		endpoint:     endpoint,
		log:          cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		transport:    options.Server.Transport,
		serverStream: options.Server.ServerStream,
		timeout:      cmp.Or(time.Duration(options.Server.Timeout), defaultTimeout),
		work:         make(chan *call),
		calls:        map[string]*call{},
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	p.session.Store(&session{})
	p.Conn = wire.NewConn(p.send, options.Client)
	return p, nil
}

// send gives each message a POST of its own.
func (p *pipe) send(m *wire.Message) {
	switch {
	case m.IsRequest():
		p.start(m)
	case m.Method == wire.NotifyCancelled:
		p.withdraw(m)
	case m.IsReply():
		go p.tell(m) // out of turn: the server may be holding a POST until it has this
	default:
		p.notifyInTurn(m)
	}
}

// takeTurn makes later requests and notifications wait until done is called,
// since separate POSTs could overtake each other. The lock must be held.
func (p *pipe) takeTurn() (previous <-chan struct{}, done func()) {
	previous, mine := p.turn, make(chan struct{})
	p.turn = mine
	return previous, sync.OnceFunc(func() { close(mine) })
}

func await(ctx context.Context, turn <-chan struct{}) {
	if turn != nil {
		select {
		case <-turn:
		case <-ctx.Done():
		}
	}
}

// lose records that the session is gone, and returns the error for a request
// that did not run because of it.
func (p *pipe) lose(cause error) error {
	cause = wire.Mark(cause, wire.ErrConnectionLost, wire.ErrNotRun)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lost = cause
	return cause
}

// Close implements wire.Pipe.
func (p *pipe) Close() error {
	p.mu.Lock()
	closed, lost, turn := p.closed, p.lost, p.turn
	p.closed = true
	p.mu.Unlock()
	if closed {
		return nil
	}
	if lost != nil {
		// The requests in flight are about to be turned away too, which proves that they did not run.
		time.AfterFunc(closeTime, func() { p.abandon(); p.release() })
		return nil
	}
	p.abandon()
	ctx, cancel := context.WithTimeout(p.ctx, closeTime)
	defer cancel()
	await(ctx, turn)
	if current := p.session.Load(); current.id != "" {
		if response, err := p.endpoint.sendOnce(ctx, outgoing{method: http.MethodDelete, header: current.header()}); err == nil {
			response.Body.Close()
		}
	}
	p.release()
	return nil
}

// abandon fails the requests in flight and those yet to come.
func (p *pipe) abandon() {
	p.failCalls(p.endpoint.errorf("was disconnected"))
}

func (p *pipe) failCalls(cause error) {
	cause = wire.Mark(cause, wire.ErrConnectionLost)
	for _, c := range p.inFlight() {
		c.giveUp(cause)
	}
	p.Shutdown(cause)
}

func (p *pipe) release() {
	p.stop()
	p.endpoint.client.CloseIdleConnections()
}
