// Package gateway serves agents' tools over HTTP, to whoever holds a key. Each
// route leads through the same gate as a local client's pipe.
package gateway

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/gate"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// sweepInterval is how often idle sessions and upstreams are looked for.
const sweepInterval = time.Minute

var errShutdown = errors.New("the gateway is shutting down")

// Options describe a Gateway.
type Options struct {
	Open func(bridge.Target) *gate.Gate
	// Audit gets the refusals that come before any gate.
	Audit home.Auditor
	// Routes gets every path that is not the gateway's own, with no check of key, Host or Origin.
	Routes http.Handler
	// CallsOnly leaves only /mcp/v1/call and /healthz.
	CallsOnly bool
	// Listening, if set, gets the URL of each address that a Listener takes.
	Listening func(url string)
	// HangingUp, if set, is called before a Listener gives its address up.
	HangingUp func() error
	// Changed, if set, gets the key for Recheck of a server that has failed or recovered.
	Changed func(key string)
	Log     *slog.Logger
}

// A Gateway is the http.Handler of all routes. It admits nobody before its first Update.
type Gateway struct {
	Options
	ctx  context.Context // ends at Close
	stop context.CancelCauseFunc
	// listening ends before ctx, with the streams that would never end by themselves.
	listening     context.Context
	stopListening context.CancelFunc

	updating sync.Mutex
	terms    atomic.Pointer[terms]
	pool     pool
	outages  sync.Map // *outage by AGENT/SERVER
}

// terms are what one applied config says about the gateway.
type terms struct {
	config   *schema.Config
	origins  origins
	keys     map[digest]*holder
	guesses  *rate.Limiter // of wrong short keys, across applies
	replaced chan struct{} // closed once the next are in force
}

// New returns a Gateway, which must be closed.
func New(options Options) *Gateway {
	g := &Gateway{Options: options}
	g.ctx, g.stop = context.WithCancelCause(context.Background())
	g.listening, g.stopListening = context.WithCancel(g.ctx)
	g.terms.Store(&terms{config: &schema.Config{}, guesses: rate.NewLimiter(guessesPerMinute/60, guessesPerMinute), replaced: make(chan struct{})})
	g.pool = pool{gateway: g, upstreams: map[upstreamKey]*upstream{}}
	g.pool.closing.Go(g.sweep)
	return g
}

// Update puts a config in force. What was opened with a key or a grant that is gone ends.
func (g *Gateway) Update(config *schema.Config, secrets schema.SecretValues) {
	g.updating.Lock()
	defer g.updating.Unlock()
	before := g.terms.Load()
	now := &terms{config, newOrigins(config.Gateway), g.admit(config.Keys, secrets, before.keys), before.guesses, make(chan struct{})}
	g.terms.Store(now)
	for digest, h := range before.keys {
		if now.keys[digest] != h {
			h.revoke(errKeyRevoked)
		} else if !slices.Equal(before.serversOf(h.agent), now.serversOf(h.agent)) {
			h.announce(listChanges()...)
		}
	}
	g.pool.closeWhere(func(u *upstream) bool { return !now.grants(u.key.agent, u.key.server) })
	close(before.replaced)
}

// Close ends every stream and call, and waits until the upstreams have stopped.
func (g *Gateway) Close() {
	g.stop(errShutdown)
	g.pool.close()
}

func (g *Gateway) holdersOf(agent string) iter.Seq[*holder] {
	return func(yield func(*holder) bool) {
		for _, h := range g.terms.Load().keys {
			if h.agent == agent && !yield(h) {
				return
			}
		}
	}
}

func (t *terms) serversOf(agent string) []string {
	return slices.Sorted(maps.Keys(t.config.Agents[agent].Servers))
}

func (t *terms) grants(agent, server string) bool {
	_, granted := t.config.Agents[agent].Servers[server]
	return granted
}

func (g *Gateway) sweep() {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			for _, h := range g.terms.Load().keys {
				h.sweep()
			}
			g.pool.closeWhere((*upstream).isIdle)
		case <-g.ctx.Done():
			return
		}
	}
}
