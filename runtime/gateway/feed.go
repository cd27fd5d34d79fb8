package gateway

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	feedLifetime = 10 * time.Minute
	maxFeeds     = 32 // of one key
	maxEvents    = 1024
	// A feed keeps keptBytes of what has been read, and up to unreadBytes while some has not.
	keptBytes   = 4 << 20
	unreadBytes = wire.MaxMessageSize
)

var (
	errTooFarBehind = refusalf(http.StatusGone, "events after that Last-Event-ID are no longer kept, so some were missed; open a new stream")
	errReplaced     = errors.New("the stream was resumed on another connection")
)

// A feed is a stream of /mcp/v1/stream. It outlives the connections that read it.
type feed struct {
	usage
	id string

	mu     sync.Mutex
	events []event
	last   int           // the number of the newest event; they count from 1
	read   int           // that of the newest that has been read
	size   int           // of events
	reader chan struct{} // wakes the one connection that reads
}

// Publish sends JSON, as an unnamed event, on every stream of an agent's keys.
func (g *Gateway) Publish(agent string, payload []byte) {
	for h := range g.holdersOf(agent) {
		h.mu.Lock()
		for _, f := range h.feeds {
			f.push([3][]byte{payload})
		}
		h.mu.Unlock()
	}
}

func (f *feed) push(data [3][]byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last++
	e := event{id: f.eventID(f.last), data: data}
	f.events, f.size = append(f.events, e), f.size+e.size()
	for len(f.events) > 1 {
		oldestIsRead := f.last-len(f.events) < f.read
		if len(f.events) <= maxEvents && f.size <= unreadBytes && (f.size <= keptBytes || !oldestIsRead) {
			break
		}
		f.size -= f.events[0].size()
		f.events[0], f.events = event{}, f.events[1:]
	}
	signal(f.reader)
}

// eventID names the feed too, since that id is all that an EventSource sends when it reconnects.
func (f *feed) eventID(number int) string { return f.id + ":" + strconv.Itoa(number) }

// attach makes a connection the feed's reader, unless it has missed more than is kept.
func (f *feed) attach(after int) (chan struct{}, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if after > f.last || after < f.last-len(f.events) {
		return nil, errTooFarBehind
	}
	signal(f.reader)
	f.reader = make(chan struct{}, 1)
	return f.reader, nil
}

func (f *feed) since(reader chan struct{}, after int) ([]event, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.reader != reader:
		return nil, errReplaced
	case f.last-after > len(f.events):
		return nil, errTooFarBehind
	}
	f.read = after // asking for more shows that these were written
	return slices.Clone(f.events[len(f.events)-(f.last-after):]), nil
}

func (f *feed) evict() {} // it holds only memory

// enterFeed finds one of the holder's feeds, which stays until it is left.
func (h *holder) enterFeed(id string) *feed {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[id]
	if f != nil {
		f.enter()
	}
	return f
}

// feedFor enters the feed that a Last-Event-ID names, or a new one if there is no id.
func (h *holder) feedFor(lastEventID string) (_ *feed, after int, _ error) {
	if lastEventID != "" {
		id, number, _ := strings.Cut(lastEventID, ":")
		after, err := strconv.Atoi(number)
		if err != nil {
			return nil, 0, invalidf(wire.CodeInvalidRequest, "the Last-Event-ID is not one of this gateway's; open a new stream without it")
		}
		if f := h.enterFeed(id); f != nil {
			return f, after, nil
		}
		return nil, 0, refusalf(http.StatusForbidden, "this key has no stream with that Last-Event-ID, or it has expired; open a new stream")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.feeds.makeRoom(maxFeeds) {
		return nil, 0, tooMany(maxFeeds, "streams")
	}
	f := &feed{id: strings.ToLower(rand.Text())}
	f.enter()
	h.feeds[f.id] = f
	return f, 0, nil
}

func (c client) serveStream(w http.ResponseWriter, r *http.Request) {
	f, after, err := c.holder.feedFor(r.Header.Get("Last-Event-ID"))
	if err != nil {
		refuse(w, nil, err)
		return
	}
	defer f.leave()
	reader, err := f.attach(after)
	if err != nil {
		refuse(w, nil, err)
		return
	}
	beginEvents(w)
	greeting := fmt.Appendf(nil, `{"type":"connected","conn_id":%q,"client_id":%q}`, f.id, c.holder.name)
	events := []event{{name: "connected", id: f.eventID(after), data: [3][]byte{greeting}}}
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for writeEvents(w, events...) == nil {
		for due := false; ; {
			if events, err = f.since(reader, after); err != nil {
				_ = writeEvents(w, event{name: "error", data: [3][]byte{rawjson.Set(nil, rawjson.Quote(err.Error()), "error")}}) // it ends either way
				return
			}
			if after += len(events); due || len(events) > 0 {
				break
			}
			select {
			case <-reader:
			case <-beat.C:
				due = true
			case <-r.Context().Done():
				return
			case <-c.holder.ctx.Done():
				return
			case <-c.gateway.listening.Done():
				return
			}
		}
		if c.holder.ctx.Err() != nil {
			return
		}
	}
}
