package session

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	// maxRounds ends a request whose server never stops asking for input.
	maxRounds = 100
	// roundPause keeps a server that only says "not yet" from being asked in a tight loop.
	roundPause = 250 * time.Millisecond

	codeResourceNotFound = -32002 // only in the legacy era
)

// greet answers a legacy client's initialize.
func (c *call) greet(l *link) wire.Cancel {
	if l.era == schema.EraLegacy {
		return c.answer(l.welcome)
	}
	result := rawjson.Set(nil, rawjson.Quote(LegacyVersionFor(c.request.Params)), "protocolVersion")
	result = rawjson.Set(result, portable(rawjson.Get(l.welcome, "capabilities")), "capabilities")
	result = rawjson.Set(result, orOurselves(rawjson.Get(l.welcome, wire.Meta, wire.MetaServerInfo)), "serverInfo")
	c.answer(setIfAny(result, rawjson.Get(l.welcome, "instructions"), "instructions"))
	l.stand(nil)
	return wire.Settled
}

// toModern carries a legacy request to a modern server.
func (c *call) toModern(l *link) wire.Cancel {
	s := c.session
	switch c.request.Method {
	case wire.MethodPing:
		return c.answer([]byte("{}"))
	case wire.MethodSetLogLevel:
		if severity(rawjson.Get(c.request.Params, "level")) < 0 {
			return wire.Fail(c.request, c.Caller, &wire.Error{Code: wire.CodeInvalidParams, Message: `the log level is unknown; use one from "debug" to "emergency"`})
		}
		return c.answer([]byte("{}"))
	case wire.MethodSubscribe, wire.MethodUnsubscribe:
		return c.changeSubscription(l)
	}
	s.mu.Lock()
	hello, level := s.hello, s.logLevel
	s.mu.Unlock()
	request := c.request.WithParam(withRevision(c.request.Params, hello, level))
	return l.send(request, wire.OnReply(c.Caller, func(reply *wire.Message) {
		if reply.NeedsInput() {
			c.gather(reply.Result)
		} else {
			c.Reply(legacyReply(c.request.Method, reply))
		}
	}))
}

// changeSubscription carries out a legacy client's resources/subscribe or unsubscribe.
func (c *call) changeSubscription(l *link) wire.Cancel {
	if !l.offers("resources", "subscribe") {
		return wire.Nobody{}.Request(c.request, c.Caller)
	}
	c.session.remember(c.request)
	l.stand(func(err error) {
		if err == nil {
			c.steps.Take(func() wire.Cancel { c.Caller.Reply(wire.NewResult(c.request, []byte("{}"))); return wire.Settled })
			return
		}
		if c.request.Method == wire.MethodSubscribe {
			// One request carries them all, so a resource that is refused would silence the rest.
			c.session.setSubscribed(c.request, false)
			l.stand(nil)
		}
		c.steps.Take(func() wire.Cancel { return wire.Fail(c.request, c, err) })
	})
	return wire.Settled
}

// gather puts a server's input requests to the client, and sends the request again with the answers.
func (c *call) gather(needs []byte) {
	if c.rounds++; c.rounds > maxRounds {
		wire.Fail(c.request, c.Caller, fmt.Errorf("the server asked for input %d times without finishing", maxRounds))
		return
	}
	params := rawjson.Delete(rawjson.Delete(c.request.Params, "inputResponses"), "requestState")
	params = setIfAny(params, rawjson.Get(needs, "requestState"), "requestState")
	questions := slices.Collect(rawjson.Members(rawjson.Get(needs, "inputRequests")))
	if len(questions) > 0 {
		c.askEach(questions, params)
		return
	}
	c.steps.Take(func() wire.Cancel {
		timer := time.AfterFunc(roundPause, func() { c.askEach(nil, params) })
		return func(string) { timer.Stop() }
	})
}

func (c *call) askEach(questions []rawjson.Member, params []byte) {
	if len(questions) == 0 {
		c.request = c.request.WithParam(params)
		c.session.dispatch(c)
		return
	}
	method, question := rawjson.GetText(questions[0].Value, "method"), rawjson.Get(questions[0].Value, "params")
	if capabilityFor(method) == "" {
		wire.Fail(c.request, c.Caller, errors.New("the server asked for a kind of input that the protocol does not have"))
		return
	}
	if rawjson.GetText(question, "mode") == "url" {
		question = rawjson.Set(question, rawjson.Quote(rand.Text()), "elicitationId")
	}
	c.steps.Take(func() wire.Cancel {
		return c.Request(wire.NewRequest(method, question), wire.OnReply(wire.Nobody{}, func(reply *wire.Message) {
			if reply.Error != nil {
				wire.Fail(c.request, c.Caller, errors.New("the server needs "+method+", which the client failed: "+reply.Err().Error()))
				return
			}
			c.askEach(questions[1:], rawjson.Set(params, reply.Result, "inputResponses", string(questions[0].Name)))
		}))
	})
}

// withRevision adds to params what a legacy client said once, in its handshake.
func withRevision(params, hello, logLevel []byte) []byte {
	meta := rawjson.Set(rawjson.Get(params, wire.Meta), rawjson.Quote(wire.ModernVersion), wire.MetaProtocolVersion)
	meta = rawjson.Set(meta, orOurselves(rawjson.Get(hello, "clientInfo")), wire.MetaClientInfo)
	meta = rawjson.Set(meta, portable(rawjson.Get(hello, "capabilities")), wire.MetaClientCapabilities)
	return rawjson.Set(params, setIfAny(meta, logLevel, wire.MetaLogLevel), wire.Meta)
}

// legacyReply removes from a modern reply what a legacy client would not know, or would refuse.
func legacyReply(method string, reply *wire.Message) *wire.Message {
	if reply.Error != nil {
		if method == wire.MethodReadResource && reply.Code() == wire.CodeInvalidParams && rawjson.Get(reply.Error, "data", "uri") != nil {
			return withCode(reply, codeResourceNotFound)
		}
		return reply
	}
	result := reply.Result
	for _, name := range []string{"resultType", "ttlMs", "cacheScope"} {
		result = rawjson.Delete(result, name)
	}
	switch method {
	case wire.MethodCallTool:
		if !rawjson.IsObject(rawjson.Get(result, "structuredContent")) {
			result = rawjson.Delete(result, "structuredContent")
		}
	case wire.MethodListTools:
		var tools [][]byte
		for tool := range rawjson.Elements(rawjson.Get(result, "tools")) {
			if rawjson.GetText(tool, "outputSchema", "type") != "object" {
				tool = rawjson.Delete(tool, "outputSchema")
			}
			tools = append(tools, tool)
		}
		result = rawjson.Set(result, rawjson.Array(tools), "tools")
	}
	return wire.NewResult(reply, result)
}

// portable is a set of capabilities without tasks, which differ too much between the eras to translate.
func portable(capabilities []byte) []byte {
	if !rawjson.IsObject(capabilities) {
		return []byte("{}")
	}
	return rawjson.Delete(rawjson.Delete(capabilities, "tasks"), "extensions", "io.modelcontextprotocol/tasks")
}

// orOurselves stands in for a party that gave no name, where one is required.
func orOurselves(implementation []byte) []byte {
	if rawjson.IsObject(implementation) {
		return implementation
	}
	return wire.Ourselves()
}

func setIfAny(doc, value []byte, path ...string) []byte {
	if value == nil {
		return doc
	}
	return rawjson.Set(doc, value, path...)
}

func withCode(reply *wire.Message, code int) *wire.Message {
	return wire.NewError(reply, &wire.Error{Code: code, Message: rawjson.GetText(reply.Error, "message"), Data: rawjson.Get(reply.Error, "data")})
}
