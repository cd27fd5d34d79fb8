package session

import (
	"errors"
	"slices"
	"strconv"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const codeURLElicitation = -32042 // only in the legacy era

// LegacyVersions lists the revisions that begin with initialize, newest first.
func LegacyVersions() []string {
	return []string{wire.LegacyVersion, "2025-06-18", "2025-03-26", "2024-11-05"}
}

// SupportedVersions is the JSON array of the revisions that any server can be reached in.
func SupportedVersions() []byte {
	versions := [][]byte{rawjson.Quote(wire.ModernVersion)}
	for _, version := range LegacyVersions() {
		versions = append(versions, rawjson.Quote(version))
	}
	return rawjson.Array(versions)
}

// CheckRevision refuses a modern request whose revision we cannot translate, or whose method that revision lacks.
func CheckRevision(request *wire.Message) error {
	requested := rawjson.Get(request.Params, wire.Meta, wire.MetaProtocolVersion)
	if requested != nil && rawjson.GetText(requested) != wire.ModernVersion {
		data := rawjson.Set(rawjson.Set(nil, SupportedVersions(), "supported"), requested, "requested")
		return &wire.Error{Code: wire.CodeUnsupportedVersion, Message: "unsupported protocol version; use " + wire.ModernVersion, Data: data}
	}
	switch request.Method {
	case wire.MethodInitialize, wire.MethodPing, wire.MethodSetLogLevel, wire.MethodSubscribe, wire.MethodUnsubscribe:
		return &wire.Error{Code: wire.CodeMethodNotFound, Message: request.Method + " is not part of revision " + wire.ModernVersion}
	}
	return nil
}

// helloFor is the handshake on behalf of the client whose request has that _meta.
func helloFor(meta []byte) []byte {
	hello := rawjson.Set(nil, rawjson.Quote(wire.LegacyVersion), "protocolVersion")
	hello = rawjson.Set(hello, portable(rawjson.Get(meta, wire.MetaClientCapabilities)), "capabilities")
	if rawjson.Get(hello, "capabilities", "roots") != nil {
		hello = rawjson.Set(hello, []byte("true"), "capabilities", "roots", "listChanged") // see offerRoots
	}
	return rawjson.Set(hello, orOurselves(rawjson.Get(meta, wire.MetaClientInfo)), "clientInfo")
}

// Hello is the params of our own initialize in a legacy revision, as a client that offers nothing.
func Hello(version string) []byte {
	return rawjson.Set(helloFor(nil), rawjson.Quote(version), "protocolVersion")
}

// LegacyVersionFor is the revision in which to answer the params of an initialize.
func LegacyVersionFor(hello []byte) string {
	if version := rawjson.GetText(hello, "protocolVersion"); slices.Contains(LegacyVersions(), version) {
		return version
	}
	return wire.LegacyVersion
}

// describe answers server/discover.
func (c *call) describe(l *link) wire.Cancel {
	err := CheckRevision(c.request)
	switch {
	case l.era == schema.EraModern && err == nil && c == l.opener && l.welcome != nil:
		return c.answer(l.welcome) // the probe has just asked this
	case l.era == schema.EraModern && c.request.IsModern():
		return l.send(c.request, c)
	case l.era == schema.EraModern:
		return l.send(c.request.WithParam(withRevision(c.request.Params, l.hello, nil)), c)
	case err != nil:
		return wire.Fail(c.request, c.Caller, err)
	}
	result := rawjson.Set(nil, SupportedVersions(), "supportedVersions")
	result = rawjson.Set(result, portable(rawjson.Get(l.welcome, "capabilities")), "capabilities")
	result = setIfAny(result, rawjson.Get(l.welcome, "instructions"), "instructions")
	result = setIfAny(result, rawjson.Get(l.welcome, "serverInfo"), wire.Meta, wire.MetaServerInfo)
	return c.answer(ModernResult(wire.MethodDiscover, result))
}

// toLegacy carries a modern request to a legacy server.
func (c *call) toLegacy(l *link) wire.Cancel {
	if err := CheckRevision(c.request); err != nil {
		return wire.Fail(c.request, c.Caller, err)
	}
	if rawjson.Get(c.request.Params, "requestState") != nil {
		return wire.Fail(c.request, c.Caller, errUnknownState())
	}
	if rawjson.Get(c.request.Params, wire.Meta, wire.MetaLogLevel) == nil || !l.offers("logging") || l.verbose.Load() {
		return c.session.exchanges.begin(c, l)
	}
	// A legacy server has one level for all, so it logs everything and each exchange filters.
	setLevel := wire.NewRequest(wire.MethodSetLogLevel, []byte(`{"level":"debug"}`))
	return l.send(setLevel, wire.OnReply(wire.Nobody{}, func(reply *wire.Message) {
		if errors.Is(reply.Cause, wire.ErrConnectionLost) {
			c.unsent(reply.Cause)
			return
		}
		l.verbose.Store(true)
		c.session.dispatch(c)
	}))
}

// withoutRevision removes what would make a server of both eras take a request for modern.
func withoutRevision(request *wire.Message) *wire.Message {
	meta := rawjson.Get(request.Params, wire.Meta)
	for _, key := range []string{wire.MetaProtocolVersion, wire.MetaClientInfo, wire.MetaClientCapabilities, wire.MetaLogLevel} {
		meta = rawjson.Delete(meta, key)
	}
	params := rawjson.Set(request.Params, meta, wire.Meta)
	return request.WithParam(rawjson.Delete(rawjson.Delete(params, "inputResponses"), "requestState"))
}

// ModernResult adds what the modern era requires of a method's result, where it is missing.
func ModernResult(method string, result []byte) []byte {
	fallback := func(name, value string) {
		if rawjson.Get(result, name) == nil {
			result = rawjson.Set(result, []byte(value), name)
		}
	}
	fallback("resultType", `"complete"`)
	switch method {
	case wire.MethodDiscover, wire.MethodListTools, wire.MethodListPrompts, wire.MethodListResources,
		wire.MethodListResourceTemplates, wire.MethodReadResource:
		fallback("ttlMs", "0")
		fallback("cacheScope", `"private"`)
	}
	return result
}

func modernReply(method string, reply *wire.Message) *wire.Message {
	switch {
	case reply.Error == nil:
		return wire.NewResult(reply, ModernResult(method, reply.Result))
	case reply.Code() == codeResourceNotFound:
		return withCode(reply, wire.CodeInvalidParams)
	case reply.Code() != codeURLElicitation:
		return reply
	}
	var questions []byte
	for i, params := range slices.Collect(rawjson.Elements(rawjson.Get(reply.Error, "data", "elicitations"))) {
		questions = rawjson.Set(questions, inputRequest(wire.MethodElicit, params), strconv.Itoa(i))
	}
	if questions == nil {
		return withCode(reply, wire.CodeInternal)
	}
	return wire.NewResult(reply, inputRequired(questions))
}

func inputRequest(method string, params []byte) []byte {
	return setIfAny(rawjson.Set(nil, rawjson.Quote(method), "method"), rawjson.Delete(params, "elicitationId"), "params")
}

func inputRequired(questions []byte) []byte {
	return rawjson.Set([]byte(`{"resultType":"input_required"}`), questions, "inputRequests")
}

// capabilityFor names what a client must declare to be asked that method, or is "".
func capabilityFor(method string) string {
	switch method {
	case wire.MethodElicit:
		return "elicitation"
	case wire.MethodSample:
		return "sampling"
	case wire.MethodListRoots:
		return "roots"
	}
	return ""
}

// severity ranks a log level. It is -1 for anything else.
func severity(level []byte) int {
	return slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, rawjson.GetText(level))
}
