package wire

import (
	"errors"
	"strconv"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// The JSON-RPC error codes that duduclaw sends or acts on.
const (
	CodeParse              = -32700
	CodeInvalidRequest     = -32600
	CodeMethodNotFound     = -32601
	CodeInvalidParams      = -32602
	CodeInternal           = -32603
	CodeRefused            = -32003 // the gate did not let the call through
	CodeHeaderMismatch     = -32020
	CodeMissingCapability  = -32021
	CodeUnsupportedVersion = -32022
)

// What a transport can tell about a request that failed. An error may wrap both.
var (
	// ErrNotRun means that the request provably had no effect, so it may be sent again.
	ErrNotRun = errors.New("the request did not run")
	// ErrConnectionLost means that the process or session is gone, and the pipe is of no more use.
	ErrConnectionLost = errors.New("the connection to the server was lost")
)

// Mark returns err, with its text unchanged, such that errors.Is finds each mark in it.
func Mark(err error, marks ...error) error { return &marked{err, marks} }

type marked struct {
	error
	marks []error
}

func (m *marked) Unwrap() []error { return append([]error{m.error}, m.marks...) }

// An Error is the error member of a reply.
type Error struct {
	Code    int
	Message string
	Data    []byte // JSON, or nil
}

func (e *Error) Error() string { return e.Message }

// NewError makes the reply that fails request, which may be nil if it could
// not be read. The code is that of an *Error within cause, else CodeInternal.
func NewError(request *Message, cause error) *Message {
	detail := &Error{Code: CodeInternal}
	errors.As(cause, &detail)
	body := []byte(`{"code":` + strconv.Itoa(detail.Code) + `}`)
	body = rawjson.Set(body, rawjson.Quote(cause.Error()), "message")
	if detail.Data != nil {
		body = rawjson.Set(body, detail.Data, "data")
	}
	var id []byte
	if request != nil {
		id = request.ID
	}
	reply := newReply(id, `,"error":`, body)
	reply.Cause = cause
	return reply
}

// Err is nil unless m is an error reply. It returns the Cause of one that we
// made, and an *Error for one that a peer sent.
func (m *Message) Err() error {
	if m.Error == nil || m.Cause != nil {
		return m.Cause
	}
	return &Error{m.Code(), rawjson.GetText(m.Error, "message"), rawjson.Get(m.Error, "data")}
}

// Code is the code of an error reply, and 0 for any other message.
func (m *Message) Code() int {
	code, _ := strconv.Atoi(string(rawjson.Get(m.Error, "code")))
	return code
}
