//go:build unix

package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/idna"
)

// A pool is an HTTP/1.1 transport that writes and reads in the calling
// goroutine, where net/http's hands each request through two more.
type pool struct {
	dial      dialFunc
	tlsConfig *tls.Config

	mu      sync.Mutex
	idle    map[origin][]*connection // the most recently used last
	sweeper *time.Timer              // nil while nothing is idle
}

type origin struct{ scheme, host string }

func newDirect(dial dialFunc, tlsConfig *tls.Config) roundTripper {
	return &pool{dial: dial, tlsConfig: tlsConfig, idle: map[origin][]*connection{}}
}

func (p *pool) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := checkHeader(request.Header); err != nil {
		return nil, unsent(request, err)
	}
	if conn := p.take(origin{request.URL.Scheme, request.URL.Host}); conn != nil {
		response, err := conn.roundTrip(request)
		// The server may have hung up just as we wrote.
		if err == nil || request.Context().Err() != nil || !IsNotSent(err) && !isIdempotent(request) {
			return response, err
		}
		if request = rewound(request); request == nil {
			return nil, err
		}
	}
	conn, err := p.connect(request.Context(), request.URL)
	if err != nil {
		return nil, unsent(request, err)
	}
	return conn.roundTrip(request)
}

func checkHeader(header http.Header) error {
	for name, values := range header {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return &refusal{fmt.Errorf("header %q has a character that it cannot carry", name)}
			}
		}
	}
	return nil
}

// isIdempotent follows net/http's convention.
func isIdempotent(request *http.Request) bool {
	_, marked := request.Header["Idempotency-Key"]
	return marked || request.Method == http.MethodGet || request.Method == http.MethodHead
}

// rewound returns request with its body unread, or nil if that cannot be had.
func rewound(request *http.Request) *http.Request {
	if request.Body == nil || request.Body == http.NoBody {
		return request
	}
	if request.GetBody == nil {
		return nil
	}
	body, err := request.GetBody()
	if err != nil {
		return nil
	}
	again := *request
	again.Body = body
	return &again
}

func (p *pool) connect(ctx context.Context, to *url.URL) (*connection, error) {
	host, err := idna.ToASCII(to.Hostname())
	if err != nil {
		return nil, err
	}
	defaultPort := "443"
	if to.Scheme == "http" {
		defaultPort = "80"
	}
	socket, err := p.dial(ctx, "tcp", net.JoinHostPort(host, cmp.Or(to.Port(), defaultPort)))
	if err != nil {
		return nil, err
	}
	stream := socket
	if to.Scheme == "https" {
		config := p.tlsConfig.Clone()
		config.ServerName, config.NextProtos = host, []string{"http/1.1"}
		secure := tls.Client(socket, config)
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		if err := secure.HandshakeContext(ctx); err != nil {
			socket.Close()
			return nil, err
		}
		stream = secure
	}
	return newConnection(p, origin{to.Scheme, to.Host}, socket, stream), nil
}

// take returns an idle connection that is still open, or nil.
func (p *pool) take(to origin) *connection {
	for {
		p.mu.Lock()
		idle := p.idle[to]
		if len(idle) == 0 {
			p.mu.Unlock()
			return nil
		}
		conn := idle[len(idle)-1]
		p.idle[to] = slices.Delete(idle, len(idle)-1, len(idle))
		p.mu.Unlock()
		if !conn.expired() && conn.isQuiet() {
			return conn
		}
		conn.close()
	}
}

func (p *pool) put(conn *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle[conn.origin]) == maxIdle {
		conn.close()
		return
	}
	p.idle[conn.origin] = append(p.idle[conn.origin], conn)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(idleTimeout, func() { p.sweep((*connection).expired) })
	}
}

func (p *pool) CloseIdleConnections() { p.sweep(func(*connection) bool { return true }) }

func (p *pool) sweep(unwanted func(*connection) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for to, idle := range p.idle {
		p.idle[to] = slices.DeleteFunc(idle, func(conn *connection) bool {
			drop := unwanted(conn)
			if drop {
				conn.close()
			}
			return drop
		})
		if len(p.idle[to]) == 0 {
			delete(p.idle, to)
		}
	}
	switch {
	case len(p.idle) > 0:
		p.sweeper.Reset(idleTimeout)
	case p.sweeper != nil:
		p.sweeper.Stop()
		p.sweeper = nil
	}
}
