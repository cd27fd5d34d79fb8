package events

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/sleep"
)

const (
	requestsPerServer = 4
	relistEvery       = time.Hour
	relistenAfter     = 10 * time.Second
	maxBackoff        = 15 * time.Minute
)

// A route is one agent's way to one server.
type route struct{ agent, server string }

// links shares a connection among the subscriptions on a route, for as long as any uses it.
type links struct {
	opener  *bridge.Opener
	changed func(*link) // its server's catalog did

	mu      sync.Mutex
	byRoute map[route]*link
	slots   map[string]*semaphore.Weighted // by server, whichever agent asks
}

// A link is a connection, with what its server offers.
type link struct {
	server *bridge.Definition
	pipe   wire.Pipe
	slots  *semaphore.Weighted
	stale  chan struct{}
	stop   context.CancelFunc
	users  int // guarded by the lock of links

	listing *semaphore.Weighted // guards catalog
	catalog *Catalog
	listen  func() // starts listening for changes, once
}

// acquire returns a link, which connects on first use.
func (ls *links) acquire(server *bridge.Definition) *link {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	to := route{server.Agent, server.Name}
	if l := ls.byRoute[to]; l != nil && reflect.DeepEqual(l.server, server) {
		l.users++
		return l
	}
	if ls.slots[to.server] == nil {
		ls.slots[to.server] = semaphore.NewWeighted(requestsPerServer)
	}
	ctx, stop := context.WithCancel(context.Background())
	l := &link{server: server, slots: ls.slots[to.server], stale: make(chan struct{}, 1), stop: stop, users: 1, listing: semaphore.NewWeighted(1)}
	l.pipe = ls.opener.Connect(*server, notified(l.notify))
	l.listen = sync.OnceFunc(func() { go l.listenForChanges(ctx) })
	ls.byRoute[to] = l
	go l.keepCatalog(ctx, func() { ls.changed(l) })
	return l
}

func (ls *links) release(l *link) {
	ls.mu.Lock()
	l.users--
	unused := l.users == 0
	if to := (route{l.server.Agent, l.server.Name}); unused && ls.byRoute[to] == l {
		delete(ls.byRoute, to)
	}
	ls.mu.Unlock()
	if unused {
		l.stop()
		l.pipe.Close()
	}
}

// call makes a request that is answered at once, unlike a stream.
func (l *link) call(ctx context.Context, method string, params []byte) ([]byte, error) {
	if err := l.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.slots.Release(1)
	return call(ctx, l.pipe, method, params)
}

// offer returns the server's catalog. It asks the server if it has not yet, or if told to.
func (l *link) offer(ctx context.Context, afresh bool) (catalog *Catalog, changed bool, err error) {
	if err := l.listing.Acquire(ctx, 1); err != nil {
		return nil, false, err
	}
	defer l.listing.Release(1)
	if l.catalog != nil && !afresh {
		return l.catalog, false, nil
	}
	if err := l.slots.Acquire(ctx, 1); err != nil {
		return nil, false, err
	}
	defer l.slots.Release(1)
	if catalog, err = Discover(ctx, l.pipe); err != nil && !errors.Is(err, ErrNoEvents) {
		return nil, false, err
	}
	changed = l.catalog != nil && !reflect.DeepEqual(l.catalog, catalog)
	if l.catalog = catalog; err == nil && catalog.announcesChanges {
		l.listen()
	}
	return catalog, changed, err
}

func (l *link) notify(m *wire.Message) {
	if m.Method == notifyListChanged {
		l.relist()
	}
}

// relist has the catalog read again soon.
func (l *link) relist() {
	select {
	case l.stale <- struct{}{}:
	default:
	}
}

func (l *link) keepCatalog(ctx context.Context, changed func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.stale:
		case <-time.After(relistEvery + rand.N(relistEvery/10)):
		}
		// A subscription reports a failure when it meets one itself.
		if _, differs, _ := l.offer(ctx, true); differs {
			changed()
		}
		sleep.For(ctx, time.Second) // a burst of notifications costs one more listing
	}
}

func (l *link) listenForChanges(ctx context.Context) {
	request := newRequest(wire.MethodListen, []byte(`{"notifications":{"eventsListChanged":true}}`))
	for wait := relistenAfter; ; wait = min(2*wait, maxBackoff) {
		opened := time.Now()
		reply := wire.RoundTrip(ctx, l.pipe, request, notified(l.notify))
		if time.Since(opened) > wait {
			wait = relistenAfter
		}
		if reply.Code() == wire.CodeMethodNotFound || !sleep.For(ctx, wait+rand.N(relistenAfter)) {
			return
		}
		l.relist() // a change may have gone unheard
	}
}
