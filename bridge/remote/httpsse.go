package remote

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"duduclaw.dev/duduclaw/bridge/sse"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/reach"
)

// endpointTime is how long an HTTP+SSE server has to say where messages go.
const endpointTime = 10 * time.Second

// exchangeOverSSE sends a request on the transport of revision 2024-11-05,
// where every reply comes on one stream, and that stream is the session.
func (c *call) exchangeOverSSE() error {
	if c.session.Load().postURL == nil {
		if c.request.Method != wire.MethodInitialize {
			// Asking would tell nothing new, and ends the session on some servers.
			return &wire.Error{Code: wire.CodeMethodNotFound, Message: "a server on the sse transport must be sent initialize first"}
		}
		if err := c.openSSE(); err != nil {
			return wire.Mark(err, wire.ErrNotRun)
		}
	}
	c.sent.Store(true)
	response, err := c.endpoint.send(c.ctx, c.session.Load().post(c.request))
	if err != nil {
		return c.interrupted(err)
	}
	if !isSuccess(response) {
		defer response.Body.Close()
		rejected := c.endpoint.readRejection(response)
		rejected.inSession = true
		return c.reject(rejected)
	}
	discard(response)
	response.Body.Close()
	if c.waiting.Store(true); !c.settled.Load() {
		<-c.ctx.Done()
	}
	return nil
}

// openSSE opens the stream, learns where to post, and leaves it being read.
func (c *call) openSSE() error {
	ctx, cancel := context.WithCancel(c.pipe.ctx)
	defer time.AfterFunc(endpointTime, cancel).Stop()
	defer context.AfterFunc(c.ctx, cancel)()
	response, err := c.endpoint.send(ctx, outgoing{method: http.MethodGet, header: http.Header{}}) //nolint:bodyclose // by hangUp
	if err != nil {
		cancel()
		return err
	}
	hangUp := func() { cancel(); response.Body.Close() }
	events := sse.NewReader(response.Body, wire.MaxMessageSize)
	postURL, err := c.endpoint.readPostURL(response, events)
	if err != nil {
		hangUp()
		return err
	}
	c.updateSession(func(s *session) { *s = session{postURL: postURL} })
	go func(p *pipe) {
		defer hangUp()
		err := p.deliver(nil, events, &cursor{})
		cause := p.brokeOff(err)
		if errors.Is(err, io.EOF) {
			cause = p.endpoint.errorf("ended its event stream")
		}
		_ = p.lose(cause) // only later requests are known not to have run
		p.failCalls(cause)
	}(c.pipe)
	return nil
}

func (e *endpoint) readPostURL(response *http.Response, events *sse.Reader) (*url.URL, error) {
	if !isSuccess(response) {
		return nil, e.readRejection(response).err
	}
	for isStream(response) {
		event, err := events.Next()
		if err != nil {
			break
		}
		if event.Type != "endpoint" {
			continue
		}
		postURL, err := response.Request.URL.Parse(strings.TrimSpace(string(event.Data)))
		if err != nil || reach.Origin(postURL) != reach.Origin(e.url) {
			return nil, e.errorf("asks for messages at another origin, which must not get its credentials; declare the URL by which it knows itself")
		}
		return postURL, nil
	}
	return nil, e.errorf(`named no endpoint for messages; if it speaks Streamable HTTP, remove transport: "sse"`)
}
