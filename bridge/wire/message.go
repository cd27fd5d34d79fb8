// Package wire carries JSON-RPC messages without decoding them. It scans a
// message's envelope and passes its bytes on.
package wire

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// MaxMessageSize is the size past which one message fails, and only that one.
const MaxMessageSize = 64 << 20

// A Message is one JSON-RPC message. Its fields are views of its bytes, and
// neither changes once it is made; the With methods return new messages.
type Message struct {
	ID     []byte // nil for a notification
	Method string // empty for a reply
	Params []byte
	Result []byte
	Error  []byte

	// Cause is why we made this error reply ourselves. It is never sent.
	Cause error
	// Arrived, unless zero, is a time by which the message had been received.
	Arrived time.Time

	// The message is head, ID, tail, so that a new id costs no copy.
	head, tail []byte
}

// errNotMessage means that some text is not a JSON-RPC message.
var errNotMessage = errors.New("not a JSON-RPC message")

// Parse scans the envelope of a message and takes ownership of data. It does
// not validate what lies deeper: see ParseStrict.
func Parse(data []byte) (*Message, error) {
	data = bytes.TrimSpace(data)
	m := &Message{head: data}
	end := rawjson.Walk(data, func(member rawjson.Member) bool {
		switch string(member.Name) {
		case "id":
			m.head, m.ID, m.tail = data[:member.ValueStart()], member.Value, data[member.End:]
		case "method":
			m.Method, _ = rawjson.Text(member.Value)
		case "params":
			m.Params = member.Value
		case "result":
			m.Result = member.Value
		case "error":
			if string(member.Value) != "null" {
				m.Error = member.Value
			}
		}
		return true
	})
	if end != len(data) || m.Method == "" && m.Error == nil && (m.Result == nil || m.ID == nil) {
		return nil, errNotMessage
	}
	return m, nil
}

// IsRequest reports whether m expects a reply.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsReply reports whether m is a result or an error.
func (m *Message) IsReply() bool { return m.Method == "" }

// Parts returns the message's bytes in pieces, for writing without a copy.
func (m *Message) Parts() [3][]byte { return [3][]byte{m.head, m.ID, m.tail} }

// Len is the number of bytes in the message.
func (m *Message) Len() int { return len(m.head) + len(m.ID) + len(m.tail) }

// AppendTo appends the message's bytes to buffer.
func (m *Message) AppendTo(buffer []byte) []byte {
	return append(append(append(slices.Grow(buffer, m.Len()+1), m.head...), m.ID...), m.tail...)
}

// Bytes returns a copy of the message's bytes.
func (m *Message) Bytes() []byte { return m.AppendTo(nil) }

// WithID returns m under another id. It must have one already.
func (m *Message) WithID(id []byte) *Message {
	if bytes.Equal(id, m.ID) {
		return m
	}
	renamed := *m
	renamed.ID = id
	return &renamed
}

// WithParam returns m with a JSON value set at a path below params. With no
// path, it replaces params.
func (m *Message) WithParam(value []byte, path ...string) *Message {
	return m.with("params", rawjson.Set(m.Params, value, path...))
}

// WithResult is WithParam for a result.
func (m *Message) WithResult(value []byte, path ...string) *Message {
	return m.with("result", rawjson.Set(m.Result, value, path...))
}

func (m *Message) with(member string, value []byte) *Message {
	changed, err := Parse(rawjson.Set(m.Bytes(), value, member))
	if err != nil {
		return NewError(m, err)
	}
	return changed
}

// NewRequest makes a request; params may be nil. Its id does not matter, as a
// Conn gives every request one that is unique on its connection.
func NewRequest(method string, params []byte) *Message {
	return newCall(`{"jsonrpc":"2.0","id":"","method":`, method, params)
}

// NewNotification makes a notification; params may be nil.
func NewNotification(method string, params []byte) *Message {
	return newCall(`{"jsonrpc":"2.0","method":`, method, params)
}

// NewResult makes the successful reply to request.
func NewResult(request *Message, result []byte) *Message {
	return newReply(request.ID, `,"result":`, result)
}

func newCall(opening, method string, params []byte) *Message {
	if params == nil {
		return build([]byte(opening), rawjson.Quote(method), []byte("}"))
	}
	return build([]byte(opening), rawjson.Quote(method), []byte(`,"params":`), params, []byte("}"))
}

func newReply(id []byte, member string, value []byte) *Message {
	if id == nil {
		id = []byte("null")
	}
	return build([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(member), value, []byte("}"))
}

// build parses text that we put together. Should a piece be malformed, the
// result is an error reply, since a peer's bad JSON must not crash us.
func build(pieces ...[]byte) *Message {
	m, err := Parse(slices.Concat(pieces...))
	if err != nil {
		return NewError(nil, err)
	}
	return m
}
