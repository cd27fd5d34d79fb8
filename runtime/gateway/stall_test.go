package gateway

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A pipeListener accepts the connections that are sent to it.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }
func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// A watchedConn says when the gateway has hung up.
type watchedConn struct {
	net.Conn
	closed chan time.Time
}

func (c watchedConn) Close() error {
	select {
	case c.closed <- time.Now():
	default:
	}
	return c.Conn.Close()
}

func TestAClientThatStallsIsCutOff(t *testing.T) {
	const head = "POST /mcp/v1/call HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer k\r\nContent-Length: %d\r\n\r\n"
	call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"up.t","arguments":{"echoed":%q}}}`, strings.Repeat("x", 1<<16))
	for name, c := range map[string]struct {
		sends string
		reads bool
		after time.Duration
	}{
		"in its headers": {"POST /mcp HTTP/1.1\r\nHost: loc", true, 10 * time.Second},
		"in its body":    {fmt.Sprintf(head, 100) + "{", true, 2 * time.Minute},
		"in the reply":   {fmt.Sprintf(head, len(call)) + call, false, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server, listener := newBench(t, agentKey(), "up").httpServer(), make(pipeListener)
				defer server.Close()
				go func() { _ = server.Serve(listener) }() // until it is closed
				ours, theirs := net.Pipe()
				conn, start := watchedConn{theirs, make(chan time.Time, 1)}, time.Now()
				listener <- conn
				_, err := io.WriteString(ours, c.sends)
				check(t, err)
				if c.reads {
					go func() { _, _ = io.Copy(io.Discard, ours) }() // until it is closed
				}
				if took := (<-conn.closed).Sub(start); took.Round(5*time.Second) != c.after {
					t.Errorf("cut off after %s, want %s", took, c.after)
				}
			})
		})
	}
}
