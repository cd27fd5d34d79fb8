package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"duduclaw.dev/duduclaw/bridge/sse"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
)

const (
	// acknowledgeTime is how long a notification or reply may take to be accepted.
	acknowledgeTime = 30 * time.Second
	// turnTime is how long a notification holds up what follows it.
	turnTime = 5 * time.Second
)

// exchange sends the request and reads until it is settled.
func (c *call) exchange() error {
	if c.transport == schema.TransportSSE || c.session.Load().postURL != nil {
		return c.exchangeOverSSE()
	}
	rejected, err := c.post()
	if rejected != nil && c.version != "" && rejected.code() == wire.CodeHeaderMismatch && c.relist(rejected.request) {
		rejected, err = c.post()
	}
	switch {
	case rejected == nil:
		return err
	case c.transport == "" && c.request.Method == wire.MethodInitialize && rejected.suggestsSSE():
		if err := c.openSSE(); err == nil {
			return c.exchangeOverSSE()
		} else if errors.Is(err, wire.ErrNotRun) {
			return err // such as the want of a sign-in, which says more than the POST's status
		}
	}
	return c.reject(rejected)
}

// post makes one POST, and reads its answer unless that is a rejection.
func (c *call) post() (*rejection, error) {
	out := c.outgoing()
	c.sent.Store(true)
	response, err := c.endpoint.send(c.ctx, out)
	if err != nil {
		return nil, c.interrupted(err)
	}
	defer response.Body.Close()
	if !isSuccess(response) {
		return c.endpoint.readRejection(response), nil
	}
	if c.request.Method == wire.MethodInitialize {
		c.updateSession(func(s *session) { *s = session{id: response.Header.Get(headerSession)} })
	}
	if isStream(response) {
		err = c.readStream(response)
	} else {
		err = c.readBody(response)
	}
	if c.settled.Load() {
		return nil, nil
	}
	return nil, c.interrupted(err)
}

func (c *call) outgoing() outgoing {
	current := c.session.Load()
	switch {
	case c.version != "":
		if current.version == "" || current.modern && current.version != c.version {
			// Notifications name no revision, so they go under the latest.
			c.updateSession(func(s *session) { s.version, s.modern = c.version, true })
		}
		out := (&session{version: c.version, modern: true}).post(c.request)
		c.mirrors.addHeaders(out.header, c.request)
		return out
	case c.request.Method == wire.MethodInitialize:
		return (&session{}).post(c.request)
	}
	return current.post(c.request)
}

func (c *call) readBody(response *http.Response) error {
	data, err := readAll(response, wire.MaxMessageSize)
	switch {
	case err != nil:
		return c.brokeOff(err)
	case c.receive(c, data) && c.settled.Load():
		return nil
	case mediaType(response) == "text/html":
		return c.endpoint.errorf("answered with a web page; check that its url is the MCP endpoint")
	}
	return c.endpoint.errorf("answered %s without a reply to the request", statusText(response))
}

// readAll reads a body into one slice, of its exact size if that is announced.
func readAll(response *http.Response, limit int) ([]byte, error) {
	switch size := response.ContentLength; {
	case size > int64(limit):
		return nil, sse.ErrTooLarge
	case size >= 0:
		data := make([]byte, size)
		_, err := io.ReadFull(response.Body, data)
		return data, err
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, int64(limit)+1))
	if len(data) > limit {
		return nil, sse.ErrTooLarge
	}
	return data, err
}

// brokeOff explains why reading from the server ended.
func (p *pipe) brokeOff(err error) error {
	switch {
	case errors.Is(err, sse.ErrTooLarge):
		return p.endpoint.errorf("sent a message over the limit of %d MiB; ask for less at a time", wire.MaxMessageSize>>20)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return p.endpoint.errorf("closed the connection before it replied")
	}
	return fmt.Errorf("the connection to server %q broke: %w", p.endpoint.name, err)
}

// notifyInTurn sends a notification after those before it, and before whatever follows.
func (p *pipe) notifyInTurn(notification *wire.Message) {
	p.mu.Lock()
	previous, done := p.takeTurn()
	p.mu.Unlock()
	go func() {
		defer done()
		await(p.ctx, previous)
		defer time.AfterFunc(turnTime, done).Stop()
		if p.tell(notification) && notification.Method == wire.NotifyInitialized {
			p.startListening()
		}
	}()
}

// tell posts a message that gets no reply, and reports whether it was accepted.
func (p *pipe) tell(m *wire.Message) bool {
	current := p.session.Load()
	if p.ctx.Err() != nil || p.transport == schema.TransportSSE && current.postURL == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(p.ctx, acknowledgeTime)
	defer cancel()
	response, err := p.endpoint.send(ctx, current.post(m))
	if err == nil {
		defer response.Body.Close()
		if isSuccess(response) {
			discard(response)
			return true
		}
		err = p.endpoint.readRejection(response).err
	}
	if p.ctx.Err() == nil {
		p.log.Warn("a message was not delivered", "method", m.Method, "error", err)
	}
	return false
}

// discard reads a short body, so that its connection can be used again.
func discard(response *http.Response) {
	if response.ContentLength > 0 || !isStream(response) {
		_, _ = io.CopyN(io.Discard, response.Body, 4<<10) // at worst the connection is not kept
	}
}
