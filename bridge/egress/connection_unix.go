//go:build unix

package egress

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A connection carries one request at a time.
type connection struct {
	pool   *pool
	origin origin
	socket net.Conn
	raw    syscall.RawConn // nil if the dialer gave no real socket

	budget io.LimitedReader // bounds the headers of a response
	reader *bufio.Reader
	writer *bufio.Writer

	expiry time.Time
}

func newConnection(owner *pool, to origin, socket, stream net.Conn) *connection {
	c := &connection{pool: owner, origin: to, socket: socket, budget: io.LimitedReader{R: stream}}
	c.reader = bufio.NewReader(&c.budget)
	c.writer = bufio.NewWriter(struct{ io.Writer }{stream}) // its ReadFrom would allocate a buffer for each body
	if withDescriptor, ok := socket.(syscall.Conn); ok {
		c.raw, _ = withDescriptor.SyscallConn() // without it the connection is just not reused
	}
	return c
}

func (c *connection) close() { c.socket.Close() }

// expired asks both clocks: the monotonic one stands still while a laptop sleeps, and the wall clock can be set back.
func (c *connection) expired() bool {
	now := time.Now()
	return now.After(c.expiry) || now.Round(0).After(c.expiry)
}

// isQuiet reports whether the server has neither hung up nor said anything
// since the last response, without waiting.
func (c *connection) isQuiet() (quiet bool) {
	if c.raw == nil || c.reader.Buffered() > 0 {
		return false
	}
	err := c.raw.Control(func(fd uintptr) {
		var probe [1]byte
		_, err := unix.Read(int(fd), probe[:])
		quiet = errors.Is(err, unix.EAGAIN)
	})
	return err == nil && quiet
}

func (c *connection) roundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	if ctx.Err() != nil {
		c.pool.put(c)
		return nil, unsent(request, context.Cause(ctx))
	}
	unwatch := context.AfterFunc(ctx, c.close)
	errWrite := writeRequest(c.writer, request)
	if errWrite != nil {
		// A server that refuses early stops reading, and its answer says why.
		_ = c.socket.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
	}
	response, err := c.readResponse(request)
	if err != nil {
		if errWrite != nil {
			err = &notSent{cmp.Or(context.Cause(ctx), errWrite)}
		}
		unwatch()
		c.close()
		return nil, err
	}
	body := &body{source: response.Body, ctx: ctx, conn: c, unwatch: unwatch}
	if errWrite == nil && !response.Close && !request.Close {
		body.keepFor = keepAlive(response.Header)
	}
	if response.Body == http.NoBody {
		body.finish(true)
	} else {
		response.Body = body
	}
	return response, nil
}

func (c *connection) readResponse(request *http.Request) (*http.Response, error) {
	c.budget.N = maxHeaderBytes
	if _, err := c.reader.Peek(1); errors.Is(err, io.EOF) {
		err = errors.New("the server closed the connection")
		if c.raw != nil && bounced(c.raw) {
			return nil, &notSent{err} // it had closed before the request was there
		}
		return nil, err
	} else if err != nil {
		return nil, cmp.Or(context.Cause(request.Context()), err)
	}
	for {
		response, err := http.ReadResponse(c.reader, request)
		switch {
		case err != nil && c.budget.N <= 0:
			return nil, errors.New("the server's headers are over 1 MiB")
		case err != nil:
			return nil, cmp.Or(context.Cause(request.Context()), err)
		case response.StatusCode >= http.StatusOK:
			c.budget.N = math.MaxInt64
			return response, nil
		}
	}
}

// keepAlive is how long a connection may idle. It stays clear of the moment
// at which the server has said that it will hang up.
func keepAlive(header http.Header) time.Duration {
	if _, hint, found := strings.Cut(header.Get("Keep-Alive"), "timeout="); found {
		hint, _, _ = strings.Cut(hint, ",")
		if seconds, err := strconv.ParseUint(hint, 10, 16); err == nil {
			return min(time.Duration(seconds)*time.Second-time.Second, idleTimeout)
		}
	}
	return idleTimeout
}

// A body gives its connection back once it is read to the end.
type body struct {
	source   io.Reader
	ctx      context.Context
	conn     *connection
	unwatch  func() bool
	keepFor  time.Duration
	finished atomic.Bool
	err      error // what the last Read ended with
}

func (b *body) Read(buffer []byte) (int, error) {
	if b.finished.Load() {
		return 0, cmp.Or(b.err, http.ErrBodyReadAfterClose)
	}
	n, err := b.source.Read(buffer)
	if err != nil {
		whole := errors.Is(err, io.EOF)
		if !whole {
			err = cmp.Or(context.Cause(b.ctx), err)
		}
		b.err = err
		b.finish(whole)
	}
	return n, err
}

func (b *body) Close() error {
	b.finish(false)
	return nil
}

func (b *body) finish(whole bool) {
	if b.finished.Swap(true) {
		return
	}
	if b.unwatch() && whole && b.keepFor > 0 {
		b.conn.expiry = time.Now().Add(b.keepFor)
		b.conn.pool.put(b.conn)
	} else {
		b.conn.close()
	}
}
