package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/schema"
)

const (
	headerTime     = 10 * time.Second
	bodyTime       = 2 * time.Minute
	keepAliveTime  = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// drainTime is how long calls in flight get when a listener closes.
	drainTime = 10 * time.Second
	// rebindPause is how soon an address that could not be had is tried again.
	rebindPause = 2 * time.Second
)

// An Address is where and how to listen.
type Address struct {
	Bind string
	TLS  schema.TLS
}

// A Listener serves a Gateway at an address that may change while it runs.
type Listener struct {
	// Changed, if set before Run, is called with the key to give Check when its answer changes.
	Changed func(key string)

	gateway *Gateway
	failure atomic.Pointer[error] // why it is not listening
	wanted  atomic.Pointer[Address]
	moved   chan struct{}

	current  Address
	server   *http.Server
	socket   net.Listener
	draining sync.WaitGroup
}

// NewListener returns a Listener that must be given an address before it runs.
func NewListener(g *Gateway) *Listener {
	l := &Listener{gateway: g, moved: make(chan struct{}, 1)}
	l.wanted.Store(&Address{})
	l.failure.Store(new(error))
	return l
}

// Move changes the address. It does not wait.
func (l *Listener) Move(address Address) {
	l.wanted.Store(&address)
	signal(l.moved)
}

// Run listens until ctx ends, and then closes the gateway. Only the first
// address must be available; a later one is tried until it is.
func (l *Listener) Run(ctx context.Context) error {
	// Go collects a small heap every few hundred calls. Memory that is never touched takes no room, and spaces that out.
	defer runtime.KeepAlive(make([]byte, 8<<20))
	defer func() {
		l.gateway.stopListening()
		l.hangUp()
		l.draining.Wait()
		l.gateway.Close()
	}()
	if err := l.follow(); err != nil {
		return err
	}
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-l.moved:
		case <-retry:
		}
		err := l.follow()
		if retry = nil; err != nil {
			retry = time.After(rebindPause)
		}
		l.report(err)
	}
}

// report makes the outcome of a try known, unless it is that of the last one.
func (l *Listener) report(err error) {
	if last := l.failure.Swap(&err); fmt.Sprint(*last) == fmt.Sprint(err) {
		return
	}
	if err != nil {
		l.gateway.Log.Error("the gateway is not listening, and keeps trying", "error", err)
	}
	if l.Changed != nil {
		l.Changed("listener")
	}
}

// Check is the reconcile.Reconciler that keeps a condition for as long as the address cannot be had.
func (l *Listener) Check(context.Context, string) (reconcile.Result, error) {
	if err := *l.failure.Load(); err != nil {
		return reconcile.Result{State: reconcile.Stalled, Reason: err.Error(), Fix: "mend that; the gateway then listens again by itself"}, nil
	}
	return reconcile.Result{Gone: true}, nil
}

// follow gives up the old address first, even if the new one then fails: the
// change may have been made to take the gateway off a network.
func (l *Listener) follow() error {
	wanted := *l.wanted.Load()
	if wanted == l.current {
		return nil
	}
	l.hangUp()
	var secure *tls.Config
	if wanted.TLS != (schema.TLS{}) {
		files := &certificate{files: wanted.TLS, log: l.gateway.Log}
		if _, err := files.get(nil); err != nil {
			return err
		}
		secure = &tls.Config{GetCertificate: files.get, NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12}
	}
	socket, err := net.Listen("tcp", wanted.Bind)
	if err != nil {
		return fmt.Errorf("the gateway cannot %w; choose another address with --bind or gateway.bind", err)
	}
	url := "http://" + socket.Addr().String()
	if secure != nil {
		socket, url = tls.NewListener(socket, secure), "https://"+socket.Addr().String()
	}
	server := l.gateway.httpServer()
	l.current, l.server, l.socket = wanted, server, socket
	l.gateway.Log.Info("the gateway is listening", "url", url)
	if l.gateway.Listening != nil {
		l.gateway.Listening(url)
	}
	l.draining.Go(func() {
		if err := server.Serve(socket); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			l.gateway.Log.Error("the gateway has stopped listening", "error", err)
		}
	})
	return nil
}

func (g *Gateway) httpServer() *http.Server {
	return &http.Server{
		Handler: g, ReadHeaderTimeout: headerTime, ReadTimeout: bodyTime, IdleTimeout: keepAliveTime,
		MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(g.Log.Handler(), slog.LevelWarn),
	}
}

func (l *Listener) hangUp() {
	server := l.server
	if server == nil {
		return
	}
	if l.gateway.HangingUp != nil {
		if err := l.gateway.HangingUp(); err != nil {
			l.gateway.Log.Warn("the gateway's old address is still on record", "error", err)
		}
	}
	l.socket.Close() // now, so that the address is free
	l.current, l.server = Address{}, nil
	l.draining.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		_ = server.Shutdown(ctx) // what is left is cut off
		server.Close()
	})
}
