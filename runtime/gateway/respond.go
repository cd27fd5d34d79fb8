package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"duduclaw.dev/duduclaw/bridge/gate"
	"duduclaw.dev/duduclaw/bridge/wire"
)

const (
	maxBodySize = 32 << 20
	// writeTime is how long a reader gets for one message before it is given up.
	writeTime = time.Minute
	// smallReply fits the buffers on its way, so writing it cannot wait, and net/http states its length.
	smallReply = 2 << 10
)

// A refusal is an error with the HTTP status that it calls for.
type refusal struct {
	status     int
	text       string
	retryAfter int // seconds
}

func (r *refusal) Error() string { return r.text }

func refusalf(status int, format string, args ...any) error {
	return &refusal{status: status, text: fmt.Sprintf(format, args...)}
}

// Unwrap gives the JSON-RPC code.
func (r *refusal) Unwrap() error {
	switch r.status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return &wire.Error{Code: wire.CodeRefused}
	}
	return &wire.Error{Code: wire.CodeInvalidRequest}
}

func invalidf(code int, format string, args ...any) error {
	return &wire.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// refuse turns away a request, which may be nil, before any server has seen it.
func refuse(w http.ResponseWriter, request *wire.Message, err error) {
	status := http.StatusBadRequest
	reply := wire.NewError(request, err)
	if r, ok := errors.AsType[*refusal](err); ok {
		if status = r.status; status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Bearer realm="duduclaw"`)
			w.Header().Set("Connection", "close") // a stranger's body is not waited for
		} else if r.retryAfter > 0 {
			w.Header().Set("Retry-After", strconv.Itoa(r.retryAfter))
		}
	} else if reply.Code() == wire.CodeMethodNotFound {
		status = http.StatusNotFound
	}
	writeMessage(w, status, reply)
}

// readMessage reads a request's body, or refuses it and returns nil.
func (c client) readMessage(w http.ResponseWriter, r *http.Request) *wire.Message {
	var body []byte
	var err error
	switch size := r.ContentLength; {
	case size > maxBodySize:
		err = &http.MaxBytesError{}
	case size >= 0:
		body = make([]byte, size)
		_, err = io.ReadFull(r.Body, body)
	default:
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodySize))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, nil, refusalf(http.StatusRequestEntityTooLarge, "the body is over %d MiB", maxBodySize>>20))
		return nil
	} else if err != nil {
		refuse(w, nil, invalidf(wire.CodeParse, "the body was cut short"))
		return nil
	}
	m, refused := wire.ParseStrict(body)
	if refused != nil {
		if refused.Code() == wire.CodeRefused {
			_ = c.gateway.Audit.Record(gate.AmbiguousRecord(c.holder.agent, c.server, c.holder.lane)) // refused either way
		}
		writeMessage(w, http.StatusBadRequest, refused)
	}
	return m
}

func writeMessage(w http.ResponseWriter, status int, m *wire.Message) {
	parts := m.Parts()
	writeJSON(w, status, parts[:]...)
}

func writeJSON(w http.ResponseWriter, status int, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	header := w.Header()
	header["Content-Type"] = []string{"application/json"}
	if size > smallReply {
		header["Content-Length"] = []string{strconv.Itoa(size)}
		defer limitWriting(w)()
	}
	w.WriteHeader(status)
	for _, part := range parts {
		_, _ = w.Write(part) // nobody is left to tell
	}
}

// limitWriting keeps a reader that has stopped from holding on to memory.
func limitWriting(w http.ResponseWriter) (done func()) {
	controller := http.NewResponseController(w)
	_ = controller.SetWriteDeadline(time.Now().Add(writeTime))     // not every writer has deadlines
	return func() { _ = controller.SetWriteDeadline(time.Time{}) } // nor needs them lifted
}
