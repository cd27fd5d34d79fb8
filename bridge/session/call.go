package session

import (
	"errors"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A call is one message of the client on its way. A request may take several
// steps: a second sending, or rounds of questions to the client.
type call struct {
	wire.Caller // nil for a notification
	session     *Session
	request     *wire.Message
	resends     int
	rounds      int
	steps       wire.Steps
}

// start sends the call on a link that is held, translated if need be.
func (c *call) start(l *link, initialized bool) {
	if c.Caller == nil {
		if l.era == schema.EraLegacy || c.request.Method != wire.NotifyRootsChanged {
			l.pipe.Notify(c.request)
		}
		return
	}
	c.steps.Take(func() wire.Cancel {
		switch method := c.request.Method; {
		case method == wire.MethodInitialize:
			return c.greet(l)
		case method == wire.MethodListen:
			return c.listen(l)
		case method == wire.MethodDiscover:
			return c.describe(l)
		case l.era == schema.EraLegacy && (initialized || !c.request.IsModern()):
			return l.send(c.request, c)
		case l.era == schema.EraLegacy:
			return c.toLegacy(l)
		case c.request.IsModern():
			return l.send(c.request, c)
		}
		return c.toModern(l)
	})
}

// Reply passes the server's reply on, or sends the request again where that is safe.
func (c *call) Reply(reply *wire.Message) {
	switch {
	case reply.Error == nil:
		c.session.remember(c.request)
	case c.mayResend(reply.Cause):
		c.resends++
		c.session.dispatch(c)
		return
	}
	c.Caller.Reply(reply)
}

func (c *call) mayResend(cause error) bool {
	const maxResends = 2
	if !errors.Is(cause, wire.ErrConnectionLost) {
		return false
	}
	if errors.Is(cause, wire.ErrNotRun) {
		return c.resends < maxResends
	}
	switch c.request.Method {
	case wire.MethodPing, wire.MethodDiscover, wire.MethodListTools, wire.MethodListPrompts, wire.MethodListResources,
		wire.MethodListResourceTemplates, wire.MethodReadResource, wire.MethodGetPrompt, wire.MethodComplete,
		wire.MethodSubscribe, wire.MethodUnsubscribe, wire.MethodSetLogLevel:
		return c.resends == 0
	}
	return false
}

// answer settles the call without the server.
func (c *call) answer(result []byte) wire.Cancel {
	c.Reply(wire.NewResult(c.request, result))
	return wire.Settled
}

// unsent takes the loss of a connection before the call was sent on it.
func (c *call) unsent(cause error) {
	if c.Caller != nil {
		c.steps.Take(func() wire.Cancel { return wire.Fail(c.request, c, wire.Mark(cause, wire.ErrNotRun)) })
	}
}

// fail settles a call that was never sent.
func (c *call) fail(cause error) {
	if c.Caller != nil {
		c.steps.Take(func() wire.Cancel { return wire.Fail(c.request, c.Caller, wire.Mark(cause, wire.ErrNotRun)) })
	}
}

// remember notes what a legacy client has set up, for the links to come.
func (s *Session) remember(request *wire.Message) {
	switch request.Method {
	case wire.MethodSetLogLevel:
		s.mu.Lock()
		s.logLevel = rawjson.Get(request.Params, "level")
		s.mu.Unlock()
	case wire.MethodSubscribe, wire.MethodUnsubscribe:
		s.setSubscribed(request, request.Method == wire.MethodSubscribe)
	}
}

// setSubscribed notes whether the resource that a request names is wanted.
func (s *Session) setSubscribed(request *wire.Message, wanted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if uri := rawjson.GetText(request.Params, "uri"); wanted {
		s.subscribed[uri] = true
	} else {
		delete(s.subscribed, uri)
	}
}

// unrelated gets what a server sends outside any request.
type unrelated struct{ link *link }

func (u unrelated) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	s := u.link.session
	if s.isInitialized() {
		return s.options.Client.Request(request, caller)
	}
	if e := s.exchanges.likeliest(u.link); e != nil {
		return e.Request(request, caller)
	}
	if request.Method == wire.MethodListRoots {
		u.link.rootless.Store(true)
	}
	if capabilityFor(request.Method) != "" {
		return wire.Fail(request, caller, errors.New("the client can be asked only during a call, and there is no telling which call this is for"))
	}
	return wire.Nobody{}.Request(request, caller)
}

func (u unrelated) Notify(notification *wire.Message) {
	s := u.link.session
	switch {
	case s.publish(notification):
	case notification.Method != wire.NotifyLog || s.isInitialized():
		s.options.Client.Notify(notification)
	default:
		if e := s.exchanges.likeliest(u.link); e != nil {
			e.Notify(notification)
		} else if s.isModern() {
			s.options.Client.Notify(notification)
		}
	}
}

func (s *Session) isInitialized() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hello != nil
}

func (s *Session) isModern() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.era == schema.EraModern
}
