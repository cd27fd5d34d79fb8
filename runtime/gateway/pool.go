package gateway

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/gate"
	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/policy"
)

// upstreamLifetime is how long a server that nobody calls or listens to keeps running.
const upstreamLifetime = 10 * time.Minute

// An upstreamKey says who may share a connection to a server.
type upstreamKey struct {
	agent, server string
	lane          policy.Lane
	version       string

	// A client that a server may ask questions does not share with strangers.
	session *mcpSession // in the legacy era
	holder  *holder     // in the modern, which has no sessions
	answers inputs
}

// An upstream is one gated connection, which starts at its first request.
type upstream struct {
	*gate.Gate
	usage
	key     upstreamKey
	gateway *Gateway
	opening sync.Once
	greeted atomic.Bool
	index   index

	logging map[*outbox]bool // the modern requests in flight that asked for logs; the pool's lock guards it
}

// A pool holds the upstreams.
type pool struct {
	gateway *Gateway
	closing sync.WaitGroup

	mu        sync.Mutex
	upstreams map[upstreamKey]*upstream
}

// acquire returns the upstream for a key, which stays until it is left.
func (p *pool) acquire(key upstreamKey) (*upstream, error) {
	p.mu.Lock()
	if p.upstreams == nil {
		p.mu.Unlock()
		return nil, ended(p.gateway.ctx)
	}
	u := p.upstreams[key]
	if u == nil {
		u = &upstream{key: key, gateway: p.gateway}
		p.upstreams[key] = u
	}
	u.enter()
	p.mu.Unlock()
	u.opening.Do(u.open)
	return u, nil
}

func (u *upstream) open() {
	target := bridge.Target{Agent: u.key.agent, Server: u.key.server, Lane: u.key.lane, Client: audience{u}, Shared: u.key.session == nil}
	u.Gate = u.gateway.Open(target)
	u.greet()
	if s := u.key.session; s != nil {
		s.restore(u)
	}
}

// greet makes a legacy handshake, whose reply nobody waits for: requests queue behind it.
func (u *upstream) greet() {
	if u.key.version != wire.ModernVersion && !u.greeted.Swap(true) {
		u.Request(wire.NewRequest(wire.MethodInitialize, u.hello()), wire.OnReply(audience{u}, func(reply *wire.Message) {
			u.greeted.Store(reply.Error == nil)
		}))
	}
}

func (u *upstream) hello() []byte {
	if u.key.session != nil {
		return u.key.session.hello
	}
	return session.Hello(u.key.version)
}

// isIdle reports whether the upstream can stop unnoticed. The pool's lock is held.
func (u *upstream) isIdle() bool {
	return u.idleTime() >= upstreamLifetime && !slices.ContainsFunc(u.sessions(), (*mcpSession).isListening)
}

// sessions lists the legacy sessions that the upstream serves.
func (u *upstream) sessions() (sessions []*mcpSession) {
	if u.key.session != nil {
		return []*mcpSession{u.key.session}
	}
	for h := range u.gateway.holdersOf(u.key.agent) {
		h.mu.Lock()
		for _, s := range h.sessions {
			if (s.server == "" || s.server == u.key.server) && s.keyFor(u.key.server) == u.key {
				sessions = append(sessions, s)
			}
		}
		h.mu.Unlock()
	}
	return sessions
}

func (p *pool) closeWhere(matches func(*upstream) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.upstreams, func(_ upstreamKey, u *upstream) bool {
		if !matches(u) {
			return false
		}
		p.closing.Go(u.close)
		return true
	})
}

func (u *upstream) close() {
	u.opening.Do(u.open)
	if err := u.Close(); err != nil {
		u.gateway.Log.Warn("a server did not stop cleanly", "agent", u.key.agent, "server", u.key.server, "error", err)
	}
}

func (p *pool) close() {
	p.mu.Lock()
	for _, u := range p.upstreams {
		p.closing.Go(u.close)
	}
	p.upstreams = nil
	p.mu.Unlock()
	p.closing.Wait()
}

// setLogging notes whether a modern request that asked for logs is in flight.
func (u *upstream) setLogging(o *outbox, inFlight bool) {
	p := &u.gateway.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if !inFlight {
		delete(u.logging, o)
	} else if u.logging == nil {
		u.logging = map[*outbox]bool{o: true}
	} else {
		u.logging[o] = true
	}
}

// ownedBy lists the upstreams that a session has to itself.
func (p *pool) ownedBy(s *mcpSession) (owned []*upstream) {
	if !s.apart.Load() {
		return nil
	}
	p.mu.Lock()
	for key, u := range p.upstreams {
		if key.session == s {
			owned = append(owned, u)
		}
	}
	p.mu.Unlock()
	for _, u := range owned {
		u.opening.Do(u.open)
	}
	return owned
}
