package wire_test

import (
	"fmt"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/bridge/wire"
)

// An endlessList always has another page.
type endlessList struct {
	wire.Nobody
	pages   int
	element string
}

func (l *endlessList) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	l.pages++
	caller.Reply(wire.NewResult(request, fmt.Appendf(nil, `{"tools":["%s"],"nextCursor":"%d"}`, l.element, l.pages)))
	return wire.Settled
}

func TestAnEndlessListFails(t *testing.T) {
	var list endlessList
	_, err := wire.ListAll(t.Context(), &list, wire.MethodListTools, "tools", []byte("{}"))
	if err == nil || !strings.Contains(err.Error(), "over 1000 pages") || list.pages > 1001 {
		t.Errorf("after %d pages: %v", list.pages, err)
	}
}

func TestAListOfLargePagesFails(t *testing.T) {
	list := endlessList{element: strings.Repeat("x", 16<<20)}
	_, err := wire.ListAll(t.Context(), &list, wire.MethodListTools, "tools", []byte("{}"))
	if err == nil || !strings.Contains(err.Error(), "256 MiB") || list.pages > 16 {
		t.Errorf("after %d pages: %v", list.pages, err)
	}
}
