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
	"duduclaw.dev/duduclaw/schema/sleep"
)

const (
	firstDelay   = time.Second
	longestDelay = 30 * time.Second

	maxIdleResumes = 5 // in a row, with no new event
	maxResumes     = 20

	// openingTime is how long the first calls wait for the server's own
	// stream, on which it may want to ask something about them.
	openingTime = 250 * time.Millisecond
)

// A cursor is the place in a stream from which it can be resumed.
type cursor struct {
	lastID     string
	unnumbered bool // a message came after lastID, and would come again
	retry      time.Duration
	hasRetry   bool
}

func (at *cursor) advance(event sse.Event) {
	if event.HasID {
		at.lastID, at.unnumbered = event.ID, false
	} else if len(event.Data) > 0 {
		at.unnumbered = true
	}
	if event.HasRetry {
		at.retry, at.hasRetry = min(event.Retry, longestDelay), true
	}
}

func (at *cursor) get(within *session) outgoing {
	header := within.header()
	if at.lastID != "" {
		header.Set("Last-Event-ID", at.lastID)
	}
	return outgoing{method: http.MethodGet, header: header}
}

func backoff(failures int) time.Duration { return min(firstDelay<<min(failures, 5), longestDelay) }

// readEvents delivers the messages of a stream, and returns why it ended.
func (p *pipe) readEvents(owner *call, body io.Reader, at *cursor) error {
	events, _ := p.readers.Get().(*sse.Reader)
	if events == nil {
		events = sse.NewReader(nil, wire.MaxMessageSize)
	}
	defer p.readers.Put(events)
	defer events.Reset(nil)
	events.Reset(body)
	return p.deliver(owner, events, at)
}

func (p *pipe) deliver(owner *call, events *sse.Reader, at *cursor) error {
	for {
		event, err := events.Next()
		if err != nil {
			return err
		}
		at.advance(event)
		if event.Type == "" && len(event.Data) > 0 && !p.receive(owner, event.Data) {
			p.log.Debug("skipped an event that is not a JSON-RPC message")
		}
	}
}

// readStream reads the stream of a POST and, in the older era, resumes it when it is cut.
func (c *call) readStream(response *http.Response) error {
	var at cursor
	err := c.readEvents(c, response.Body, &at)
	for tries, idle := 0, 0; !c.settled.Load(); tries++ {
		switch {
		case c.version != "" || at.lastID == "" || at.unnumbered || errors.Is(err, sse.ErrTooLarge):
			return c.brokeOff(err)
		case idle == maxIdleResumes || tries == maxResumes:
			return c.endpoint.errorf("cut its reply short, and %d tries to resume it did not bring it", tries)
		}
		delay, before := backoff(idle), at.lastID
		if at.hasRetry {
			delay = at.retry
		}
		if !sleep.For(c.ctx, delay) {
			return c.ctx.Err()
		}
		var hopeless bool
		if hopeless, err = c.resume(&at); hopeless {
			return c.endpoint.errorf("cut its reply short and will not resume it (%w)", err)
		}
		if idle++; at.lastID != before {
			idle = 0
		}
	}
	return nil
}

// resume makes one try. Its errors are unmarked, since the call has been sent
// whatever becomes of this request.
func (c *call) resume(at *cursor) (hopeless bool, err error) {
	response, err := c.endpoint.sendOnce(c.ctx, at.get(c.session.Load()))
	if err != nil {
		return false, errors.New(err.Error())
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case isStream(response):
		return false, c.readEvents(c, response.Body, at)
	case isSuccess(response):
		return true, fmt.Errorf("%s is no event stream", statusText(response))
	default:
		return status == http.StatusUnauthorized || status == http.StatusForbidden || offersNoStream(status), errors.New(statusText(response))
	}
}

func offersNoStream(status int) bool {
	return status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

// startListening opens the older era's GET stream, if it is wanted.
func (p *pipe) startListening() {
	current := p.session.Load()
	wanted := current.wantsStream
	if p.serverStream != nil {
		wanted = *p.serverStream
	}
	if !wanted || current.modern || current.postURL != nil || p.transport == schema.TransportSSE {
		return
	}
	p.mu.Lock()
	listened := p.listened
	p.listened = true
	p.mu.Unlock()
	if !listened {
		opening, opened := context.WithTimeout(p.ctx, openingTime)
		go p.listen(opened)
		<-opening.Done()
	}
}

// listen keeps the server's own stream open. Nothing that befalls it touches a call.
func (p *pipe) listen(opened func()) {
	var at cursor
	for failures := 0; ; failures++ {
		began := time.Now()
		response, err := p.endpoint.send(p.ctx, at.get(p.session.Load()))
		opened()
		if err == nil {
			before := at.lastID
			if err = errors.New(statusText(response)); isStream(response) {
				err = p.readEvents(nil, response.Body, &at)
				if at.lastID != before || time.Since(began) > longestDelay {
					failures = 0
				}
			}
			response.Body.Close()
			if offersNoStream(response.StatusCode) {
				return
			}
			if errors.Is(err, sse.ErrTooLarge) || response.StatusCode == http.StatusBadRequest {
				at.lastID = "" // resuming from there would only fail again
			}
		}
		if !sleep.For(p.ctx, max(backoff(failures), at.retry)) {
			return
		}
		p.log.Debug("reopening the server's stream", "error", err)
	}
}
