package wire_test

import (
	"errors"
	"slices"
	"testing"

	"duduclaw.dev/duduclaw/bridge/wire"
)

// A transcript is a Caller that notes what it gets.
type transcript struct {
	wire.Nobody
	lines []string
}

func (tr *transcript) Reply(m *wire.Message)  { tr.lines = append(tr.lines, string(m.Bytes())) }
func (tr *transcript) Notify(m *wire.Message) { tr.Reply(m) }

func (tr *transcript) want(t *testing.T, lines ...string) {
	t.Helper()
	if !slices.Equal(tr.lines, lines) {
		t.Errorf("got  %s\nwant %s", tr.lines, lines)
	}
}

func parse(t *testing.T, text string) *wire.Message {
	t.Helper()
	m, err := wire.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestCallersThatShareAnIDGetTheirOwnMessages(t *testing.T) {
	var sent, first, second transcript
	conn := wire.NewConn(sent.Notify, wire.Nobody{})
	request := parse(t, `{"id":7,"method":"m","params":{"_meta":{"progressToken":"p"}},"x":9007199254740993}`)
	cancel := conn.Request(request, &first)
	conn.Request(request, &second)
	conn.Receive(parse(t, `{"method":"notifications/progress","params":{"progressToken":"dc-1"}}`))
	cancel("late")
	conn.Receive(parse(t, `{"id":7,"result":"for nobody"}`))
	conn.Receive(parse(t, `{"result":"second","id":"dc-1"}`))
	conn.Receive(parse(t, `{"result":"again","id":"dc-1"}`))

	sent.want(t,
		`{"id":7,"method":"m","params":{"_meta":{"progressToken":7}},"x":9007199254740993}`,
		`{"id":"dc-1","method":"m","params":{"_meta":{"progressToken":"dc-1"}},"x":9007199254740993}`,
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7,"reason":"late"}}`)
	first.want(t)
	second.want(t, `{"method":"notifications/progress","params":{"progressToken":"p"}}`, `{"result":"second","id":7}`)
}

func TestAnErrorWithoutAnIDFailsTheOnlyRequest(t *testing.T) {
	var sent, caller transcript
	conn := wire.NewConn(sent.Notify, wire.Nobody{})
	conn.Request(parse(t, `{"id":9007199254740993,"method":"m"}`), &caller)
	conn.Receive(parse(t, `{"id":null,"error":{"code":1}}`))
	caller.want(t, `{"jsonrpc":"2.0","id":9007199254740993,"error":{"code":1}}`)
}

func TestOnlyRequestsAfterAFailureAreMarkedNotRun(t *testing.T) {
	conn := wire.NewConn(func(*wire.Message) {}, wire.Nobody{})
	var notRun []bool
	caller := wire.OnReply(wire.Nobody{}, func(reply *wire.Message) { notRun = append(notRun, errors.Is(reply.Cause, wire.ErrNotRun)) })
	conn.Request(wire.NewRequest("m", nil), caller)
	conn.Shutdown(errors.New("gone"))
	conn.Request(wire.NewRequest("m", nil), caller)
	if !slices.Equal(notRun, []bool{false, true}) {
		t.Errorf("marked not run: %v", notRun)
	}
}

func TestARepeatedCursorEndsAListing(t *testing.T) {
	var conn *wire.Conn
	conn = wire.NewConn(func(m *wire.Message) { conn.Receive(wire.NewResult(m, []byte(`{"tools":[1],"nextCursor":"c"}`))) }, wire.Nobody{})
	if tools, err := wire.ListAll(t.Context(), conn, wire.MethodListTools, "tools", nil); err == nil {
		t.Errorf("got %s", tools)
	}
}
