package session

import (
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	// answerPatience is how long a call stays open for a client that was asked for input.
	answerPatience = 30 * time.Minute
	statePrefix    = "duduclaw-exchange-"
)

// An exchange is a modern client's request to a legacy server. Such a server
// asks its questions in the middle of a call, while the client expects the
// call to end and to be made again with the answers. So the exchange stays
// open towards the server while several requests of the client come and go.
type exchange struct {
	table  *exchanges
	link   *link
	number int

	// Guarded by the table's lock.
	request   *wire.Message // the client's latest
	caller    wire.Caller   // nil while the client gathers input
	state     string        // the requestState by which it returns
	cancel    wire.Cancel
	expiry    *time.Timer
	asked     int
	questions map[string]question
	outcome   *wire.Message
}

type question struct {
	request *wire.Message
	asker   wire.Caller
}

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
	e := &exchange{table: t, link: l, request: c.request, caller: c}
	t.mu.Lock()
	if t.open == nil {
		t.open, t.waiting = map[*exchange]bool{}, map[string]*exchange{}
	}
	t.count++
	e.number, t.open[e] = t.count, true
	t.mu.Unlock()
	cancel := l.send(withoutRevision(c.request), e)
	t.mu.Lock()
	e.cancel = cancel
	t.mu.Unlock()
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

// Request takes a question of the server.
func (e *exchange) Request(request *wire.Message, asker wire.Caller) wire.Cancel {
	capability := capabilityFor(request.Method)
	e.table.mu.Lock()
	declared := rawjson.Get(e.request.Params, wire.Meta, wire.MetaClientCapabilities, capability) != nil
	if capability == "" || !declared || !mayNeedInput(e.request.Method) || !e.table.open[e] {
		e.table.mu.Unlock()
		return wire.Nobody{}.Request(request, asker)
	}
	if e.questions == nil {
		e.questions = map[string]question{}
	}
	e.asked++
	key := strconv.Itoa(e.asked)
	e.questions[key] = question{request, asker}
	e.table.mu.Unlock()
	e.advance()
	return func(string) {
		e.table.mu.Lock()
		defer e.table.mu.Unlock()
		delete(e.questions, key)
	}
}

// Notify takes a notification that belongs to the call.
func (e *exchange) Notify(notification *wire.Message) {
	if e.link.session.publish(notification) {
		return
	}
	e.table.mu.Lock()
	meta, caller := rawjson.Get(e.request.Params, wire.Meta), e.caller
	e.table.mu.Unlock()
	switch {
	case caller == nil:
	case notification.Method == wire.NotifyProgress:
		if token := rawjson.Get(meta, wire.MetaProgressToken); token != nil {
			caller.Notify(notification.WithParam(token, wire.MetaProgressToken))
		}
	case notification.Method == wire.NotifyLog:
		if wanted := severity(rawjson.Get(meta, wire.MetaLogLevel)); wanted >= 0 && severity(rawjson.Get(notification.Params, "level")) >= wanted {
			caller.Notify(notification)
		}
	default:
		caller.Notify(notification)
	}
}

// Reply takes the server's outcome.
func (e *exchange) Reply(reply *wire.Message) {
	e.table.mu.Lock()
	e.outcome = reply
	delete(e.table.open, e)
	e.table.mu.Unlock()
	e.advance()
}

// advance ends the client's current request, if there are questions or an outcome for it.
func (e *exchange) advance() {
	t := e.table
	t.mu.Lock()
	request, caller, outcome := e.request, e.caller, e.outcome
	if caller == nil || outcome == nil && len(e.questions) == 0 {
		t.mu.Unlock()
		return
	}
	e.caller = nil
	if len(e.questions) == 0 { // one that is open despite an outcome may be another call's
		t.mu.Unlock()
		caller.Reply(modernReply(request.Method, outcome).WithID(request.ID))
		return
	}
	var questions []byte
	for _, key := range slices.Sorted(maps.Keys(e.questions)) {
		questions = rawjson.Set(questions, inputRequest(e.questions[key].request.Method, e.questions[key].request.Params), key)
	}
	state := statePrefix + rand.Text()
	e.state, t.waiting[state] = state, e
	e.expiry = time.AfterFunc(answerPatience, func() { e.canceller(nil)("the client did not answer") })
	t.used.Store(true)
	t.mu.Unlock()
	caller.Reply(wire.NewResult(request, rawjson.Set(inputRequired(questions), rawjson.Quote(state), "requestState")))
}

// canceller abandons the exchange, provided that caller, or nobody if it is nil, is still waiting for it.
func (e *exchange) canceller(caller wire.Caller) wire.Cancel {
	return func(reason string) {
		t := e.table
		t.mu.Lock()
		if e.caller != caller {
			t.mu.Unlock()
			return
		}
		questions, cancel := e.questions, e.cancel
		e.caller, e.questions = nil, nil
		delete(t.open, e)
		delete(t.waiting, e.state)
		if e.expiry != nil {
			e.expiry.Stop()
		}
		t.mu.Unlock()
		for _, q := range questions {
			wire.Fail(q.request, q.asker, errors.New("the client withdrew the call"))
		}
		if cancel != nil {
			cancel(reason)
		}
	}
}
