// Package sse reads server-sent events, as the HTML standard defines them.
package sse

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

const (
	firstBufferSize   = 4 << 10
	largestBufferSize = 256 << 10
	// fieldAllowance is the room that a line has for its field's name.
	fieldAllowance = len("\uFEFFdata: ")
)

// ErrTooLarge means that an event is past the reader's limit. The stream is of no more use.
var ErrTooLarge = errors.New("the event is too large")

// An Event is one block of fields. Its Data may be empty, as when a server
// only hands out an id.
type Event struct {
	Type     string // "" for the default, "message"
	Data     []byte // the caller's to keep
	ID       string
	HasID    bool
	Retry    time.Duration
	HasRetry bool
}

// A Reader splits a stream into events. It copies the data of one only once,
// unless that spans several lines.
type Reader struct {
	source io.Reader
	limit  int
	err    error

	buffer     []byte
	start, end int  // what has been read and not yet consumed
	afterCR    bool // a line feed that comes next ends no further line
	begun      bool
}

// NewReader returns a Reader of events with at most limit bytes of data.
func NewReader(source io.Reader, limit int) *Reader {
	return &Reader{source: source, limit: limit, buffer: make([]byte, firstBufferSize)}
}

// Reset makes r read another stream, keeping its buffer.
func (r *Reader) Reset(source io.Reader) {
	*r = Reader{source: source, limit: r.limit, buffer: r.buffer}
}

// Next returns the next event. One that the stream ends within is dropped, id
// and all, so that resuming fetches it again.
func (r *Reader) Next() (Event, error) {
	var event Event
	for {
		line, owned, err := r.line()
		if err != nil {
			return Event{}, err
		}
		if !r.begun {
			r.begun, line = true, bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		if len(line) == 0 {
			if event.Data != nil || event.HasID || event.HasRetry {
				return event, nil
			}
			event = Event{}
		}
		if event.set(line, owned); len(event.Data) > r.limit {
			return Event{}, ErrTooLarge
		}
	}
}

func (e *Event) set(line []byte, owned bool) {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "data":
		switch {
		case e.Data != nil:
			e.Data = append(append(e.Data, '\n'), value...)
		case owned:
			e.Data = line[len(line)-len(value):]
		default:
			e.Data = append([]byte{}, value...)
		}
	case "event":
		if e.Type = ""; string(value) != "message" {
			e.Type = string(value)
		}
	case "id":
		if bytes.IndexByte(value, 0) < 0 {
			e.ID, e.HasID = string(value), true
		}
	case "retry":
		if milliseconds, err := strconv.ParseUint(string(value), 10, 40); err == nil {
			e.Retry, e.HasRetry = time.Duration(milliseconds)*time.Millisecond, true
		}
	}
}

// line returns the next line: a view of the buffer or, if it outgrew that, a
// slice that the caller owns.
func (r *Reader) line() (line []byte, owned bool, err error) {
	var full [][]byte
	for scanned, size := 0, 0; ; {
		if r.afterCR && r.start < r.end {
			if r.afterCR = false; r.buffer[r.start] == '\n' {
				r.start++
			}
		}
		unread := r.buffer[r.start:r.end]
		length := scanned + lineLength(unread[scanned:])
		switch {
		case size+length > r.limit+fieldAllowance:
			return nil, false, ErrTooLarge
		case length < len(unread):
			r.start, r.afterCR = r.start+length+1, unread[length] == '\r'
			if full == nil {
				return unread[:length], false, nil
			}
			return bytes.Join(append(full, unread[:length]), nil), true, nil
		case r.err != nil:
			return nil, false, r.err
		case len(unread) == len(r.buffer):
			full, size = append(full, unread), size+len(unread)
			r.buffer, r.end = make([]byte, min(4*len(unread), largestBufferSize)), 0
		case r.start > 0:
			r.start, r.end = 0, copy(r.buffer, unread)
		}
		scanned = r.end
		n, err := r.source.Read(r.buffer[r.end:])
		r.end, r.err = r.end+n, err
	}
}

// lineLength is the offset of the first CR or LF, or len(data). It looks a
// window at a time, so that a stream with only one of the two stays linear.
func lineLength(data []byte) int {
	const windowSize = 1 << 10
	for offset := 0; offset < len(data); offset += windowSize {
		whole := data[offset:min(offset+windowSize, len(data))]
		window := whole
		for _, lineBreak := range []byte("\n\r") {
			if i := bytes.IndexByte(window, lineBreak); i >= 0 {
				window = window[:i]
			}
		}
		if len(window) < len(whole) {
			return offset + len(window)
		}
	}
	return len(data)
}
