package session

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// exchanges is the table of a session's open exchanges.
type exchanges struct {
	used atomic.Bool // spares every other request the search for a requestState

	mu      sync.Mutex
	count   int
	open    map[*exchange]bool
	waiting map[string]*exchange // by state
}

func errUnknownState() error {
	return &wire.Error{Code: wire.CodeInvalidParams, Message: "the requestState has expired or belongs to another request; the outcome of the first attempt is unknown"}
}

func (t *exchanges) begin(c *call, l *link) wire.Cancel {
	e := &exchange{table: t, link: l, request: c.request, caller: c, unsent: true}
	l.hold()
	t.mu.Lock()
	if t.open == nil {
		t.open, t.waiting = map[*exchange]bool{}, map[string]*exchange{}
	}
	t.count++
	e.number, t.open[e] = t.count, true
	t.mu.Unlock()
	if !e.offerRoots(c.request) {
		e.send()
	}
	return e.canceller(c)
}

// resume continues the exchange that a request returns to. It is nil for any other request.
func (t *exchanges) resume(request *wire.Message, caller wire.Caller) wire.Cancel {
	if !t.used.Load() {
		return nil
	}
	state := rawjson.GetText(request.Params, "requestState")
	if !strings.HasPrefix(state, statePrefix) {
		return nil
	}
	t.mu.Lock()
	e := t.waiting[state]
	if e == nil || identity(e.request) != identity(request) {
		t.mu.Unlock()
		return wire.Fail(request, caller, errUnknownState())
	}
	delete(t.waiting, state)
	e.expiry.Stop()
	caller = wire.OnReply(caller, caller.Reply) // comparable, and distinct from any earlier round's
	e.request, e.caller = request, caller
	if e.unsent {
		time.AfterFunc(rootsPause, e.send)
	}
	answers := map[question][]byte{}
	for answer := range rawjson.Members(rawjson.Get(request.Params, "inputResponses")) {
		if q, ok := e.questions[string(answer.Name)]; ok {
			delete(e.questions, string(answer.Name))
			answers[q] = answer.Value
		}
	}
	t.mu.Unlock()
	for q, answer := range answers {
		q.asker.Reply(wire.NewResult(q.request, answer))
	}
	e.advance()
	return e.canceller(caller)
}

// identity is what must stay the same when a request is made again: what the gate has judged.
func identity(request *wire.Message) [4]string {
	arguments := jsontext.Value(slices.Clone(rawjson.Get(request.Params, "arguments")))
	_ = arguments.Format(jsontext.ReorderRawObjects(true)) // what cannot be formatted is compared as it is
	return [4]string{request.Method, rawjson.GetText(request.Params, "name"), rawjson.GetText(request.Params, "uri"), string(arguments)}
}

// likeliest is the exchange that a message outside any request is taken to be about, if any.
func (t *exchanges) likeliest(l *link) (newest *exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for e := range t.open {
		switch {
		case e.link != l || !mayNeedInput(e.request.Method):
		case newest != nil && l.session.options.Shared:
			return nil
		case newest == nil || e.number > newest.number:
			newest = e
		}
	}
	return newest
}

func mayNeedInput(method string) bool {
	return method == wire.MethodCallTool || method == wire.MethodGetPrompt || method == wire.MethodReadResource
}

func (t *exchanges) abandonAll() {
	t.mu.Lock()
	waiting := slices.Collect(maps.Values(t.waiting))
	t.mu.Unlock()
	for _, e := range waiting {
		e.canceller(nil)(errClosed.Error())
	}
}
