package session

import (
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	// answerPatience is how long a call stays open for a client that was asked for input.
	answerPatience = 30 * time.Minute
	// rootsPause is how long a server gets to ask for roots, and then to take them in.
	rootsPause  = 250 * time.Millisecond
	statePrefix = "duduclaw-exchange-"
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
	unsent    bool          // it waits for roots, and holds the link meanwhile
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

// offerRoots holds the call back while a server that has gone without roots is
// prompted to ask for them again. Many ask only at their start, when a modern
// client has no request open that could carry the question.
func (e *exchange) offerRoots(request *wire.Message) bool {
	if !e.link.rootless.Load() || !mayNeedInput(request.Method) ||
		rawjson.Get(request.Params, wire.Meta, wire.MetaClientCapabilities, "roots") == nil || !e.link.rootless.Swap(false) {
		return false
	}
	time.AfterFunc(rootsPause, e.send)
	e.link.pipe.Notify(wire.NewNotification(wire.NotifyRootsChanged, nil))
	return true
}

// send passes the request to the server, unless that is done or the client is still being asked.
func (e *exchange) send() {
	t := e.table
	t.mu.Lock()
	request, due := e.request, e.unsent && e.caller != nil
	e.unsent = e.unsent && !due
	t.mu.Unlock()
	if !due {
		return
	}
	cancel := e.link.send(withoutRevision(request), e)
	e.link.release()
	t.mu.Lock()
	e.cancel = cancel
	abandoned := !t.open[e] && e.outcome == nil
	t.mu.Unlock()
	if abandoned {
		cancel("")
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
		questions, cancel, unsent := e.questions, e.cancel, e.unsent
		e.caller, e.questions, e.unsent = nil, nil, false
		delete(t.open, e)
		delete(t.waiting, e.state)
		if e.expiry != nil {
			e.expiry.Stop()
		}
		t.mu.Unlock()
		for _, q := range questions {
			wire.Fail(q.request, q.asker, errors.New("the client withdrew the call"))
		}
		if unsent {
			e.link.rootless.Store(true)
			e.link.release()
		} else if cancel != nil {
			cancel(reason)
		}
	}
}
