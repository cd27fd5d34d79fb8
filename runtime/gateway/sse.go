package gateway

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
)

const (
	// heartbeat is well within the minute after which proxies drop a silent stream.
	heartbeat = 15 * time.Second
	// maxStreams is how many streams that never end by themselves one key may read at once.
	maxStreams = 128
)

// An event is one Server-Sent Event. Its data is JSON, in pieces.
type event struct {
	name string
	id   string
	data [3][]byte
}

func eventOf(m *wire.Message) event { return event{data: m.Parts()} }

func (e event) size() int { return len(e.data[0]) + len(e.data[1]) + len(e.data[2]) }

func beginEvents(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no")
	w.WriteHeader(http.StatusOK)
}

// writeEvents sends events, or a heartbeat if there are none.
func writeEvents(w http.ResponseWriter, events ...event) error {
	defer limitWriting(w)()
	put := func(text string) { _, _ = io.WriteString(w, text) } // Flush reports the failure
	if len(events) == 0 {
		put(": heartbeat\n\n")
	}
	for _, e := range events {
		if e.name != "" {
			put("event: " + e.name + "\n")
		}
		if e.id != "" {
			put("id: " + e.id + "\n")
		}
		put("data: ")
		for _, part := range e.data {
			_, _ = w.Write(wire.OnOneLine(part))
		}
		put("\n\n")
	}
	return http.NewResponseController(w).Flush()
}

// openStream counts a stream against its key's limit, until done is called.
func (h *holder) openStream() (done func(), err error) {
	done = func() { h.streams.Add(-1) }
	if h.streams.Add(1) > maxStreams {
		done()
		return nil, tooMany(maxStreams, "streams")
	}
	return done, nil
}

func tooMany(limit int, what string) error {
	return &refusal{
		status: http.StatusTooManyRequests, retryAfter: int(heartbeat.Seconds()),
		text: fmt.Sprintf("this key has %d %s open already; close one first", limit, what),
	}
}
