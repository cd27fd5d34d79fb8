// Package events keeps subscriptions to MCP servers' events as they are
// declared, and takes the events in: by webhook, on a stream or by polling. It
// speaks SEP-3415 and the sketch that came before it.
package events

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

const (
	extension = "io.modelcontextprotocol/events"

	methodList        = "events/list"
	methodPoll        = "events/poll"
	methodStream      = "events/stream"
	methodSubscribe   = "events/subscribe"
	methodUnsubscribe = "events/unsubscribe"

	notifyListChanged = "notifications/events/list_changed"
	notifyActive      = "notifications/events/active"
	notifyEvent       = "notifications/events/event"
	notifyHeartbeat   = "notifications/events/heartbeat"
	notifyError       = "notifications/events/error"
	notifyTerminated  = "notifications/events/terminated"
)

// The SEP's error codes that we act on. The sketch's are each sketchOffset higher.
const (
	codeNotFound    = -32023
	codeForbidden   = -32024
	codeUnsupported = -32026
	codeCallback    = -32027
	sketchOffset    = 12
)

const requestTimeout = 30 * time.Second

// A refusal is an error that the server itself gave, unlike a failure to reach it.
type refusal struct {
	code    int // as the SEP has it
	message string
}

func newRefusal(errorObject []byte) *refusal {
	const longest = 300
	code, _ := strconv.Atoi(string(rawjson.Get(errorObject, "code")))
	if sep := code - sketchOffset; sep >= codeCallback && sep <= codeNotFound {
		code = sep
	}
	return &refusal{code, text.Clip(hideSigningSecrets(rawjson.GetText(errorObject, "message")), longest)}
}

func (r *refusal) Error() string { return fmt.Sprintf("the server says %q", r.message) }

// refusedWith returns the code of the refusal in err, or 0.
func refusedWith(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.code
	}
	return 0
}

// newRequest makes a request of the newer era, which the session translates for an older server.
func newRequest(method string, params []byte) *wire.Message {
	meta := fmt.Appendf(nil, `{%q:%q,%q:%s,%q:{"extensions":{%q:{}}}}`,
		wire.MetaProtocolVersion, wire.ModernVersion, wire.MetaClientInfo, wire.Ourselves(), wire.MetaClientCapabilities, extension)
	return wire.NewRequest(method, rawjson.Set(params, meta, wire.Meta))
}

func call(ctx context.Context, server wire.Peer, method string, params []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, fmt.Errorf("no answer within %v", requestTimeout))
	defer cancel()
	reply := wire.RoundTrip(ctx, server, newRequest(method, params), wire.Nobody{})
	return reply.Result, replyError(method, reply)
}

func replyError(method string, reply *wire.Message) error {
	switch {
	case reply.Cause != nil:
		return fmt.Errorf("%s failed: %w", method, reply.Cause)
	case reply.Error != nil:
		return fmt.Errorf("%s failed: %w", method, newRefusal(reply.Error))
	case reply.NeedsInput():
		return fmt.Errorf("%s failed: the server asks for input, and nobody is there to give it", method)
	}
	return nil
}

// notified is a Peer that only takes notifications.
type notified func(*wire.Message)

func (n notified) Notify(m *wire.Message) { n(m) }

func (notified) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	return wire.Nobody{}.Request(request, caller)
}

// cursorOf returns the cursor in a message as JSON, or nil if it is null or absent.
// One that is malformed would spoil every later request, and counts as absent.
func cursorOf(object []byte) []byte {
	if cursor := rawjson.Get(object, "cursor"); string(cursor) != "null" && jsontext.Value(cursor).IsValid() {
		return cursor
	}
	return nil
}

// millisecondsOf reads a member as a duration within bounds. One that is absent counts as 0.
func millisecondsOf(object []byte, member string, least, most time.Duration) time.Duration {
	ms, _ := strconv.ParseFloat(string(rawjson.Get(object, member)), 64)
	return max(least, time.Duration(max(0, min(ms*float64(time.Millisecond), float64(most)))))
}

func milliseconds(d time.Duration) []byte { return strconv.AppendInt(nil, d.Milliseconds(), 10) }

// timeOf reads a member as an ISO 8601 time, in UTC if it has no zone. One that is absent or malformed is the zero time.
func timeOf(object []byte, member string) time.Time {
	written := rawjson.GetText(object, member)
	for _, zone := range [...]string{"Z07:00", "Z0700", "Z07", ""} {
		parsed, err := time.Parse("2006-01-02T15:04:05"+zone, written)
		if year := parsed.UTC().Year(); err == nil && year >= 1 && year <= 9999 { // else it could not be written as JSON
			return parsed.UTC()
		}
	}
	return time.Time{}
}
