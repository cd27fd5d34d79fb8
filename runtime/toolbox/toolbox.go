// Package toolbox is the built-in MCP server: memory, tasks, a wiki, skills,
// agents, channels and events. It stands behind the gate like any other server.
package toolbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

// A Toolbox is the server as one agent sees it. It is a wire.Pipe that speaks
// both protocol eras, and it opens the store only for a call that needs it.
type Toolbox struct {
	home  *home.Home
	store *store.Store
	agent string
	lane  policy.Lane
	tools []tool

	open  context.Context
	close context.CancelCauseFunc
}

// New returns the toolbox of an agent.
func New(h *home.Home, s *store.Store, agent string, lane policy.Lane) *Toolbox {
	t := &Toolbox{home: h, store: s, agent: agent, lane: lane}
	t.tools = slices.Concat(t.memoryTools(), t.taskTools(), t.wikiTools(), t.declaredTools(), t.workTools())
	t.open, t.close = context.WithCancelCause(context.Background())
	return t
}

// An object is a JSON object of our own making.
type object = map[string]any

// Request implements wire.Peer.
func (t *Toolbox) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	if version := rawjson.GetText(request.Params, wire.Meta, wire.MetaProtocolVersion); request.IsModern() && version != wire.ModernVersion {
		data := fmt.Appendf(nil, `{"supported":[%q],"requested":%s}`, wire.ModernVersion, rawjson.Quote(version))
		return wire.Fail(request, caller, &wire.Error{Code: wire.CodeUnsupportedVersion, Message: "unsupported protocol version", Data: data})
	}
	capabilities := object{"tools": object{}}
	switch request.Method {
	case wire.MethodInitialize:
		caller.Reply(result(request, object{"protocolVersion": session.LegacyVersionFor(request.Params), "capabilities": capabilities, "serverInfo": serverInfo()}))
	case wire.MethodDiscover:
		caller.Reply(result(request, uncached(object{"supportedVersions": []string{wire.ModernVersion}, "capabilities": capabilities})))
	case wire.MethodListTools:
		caller.Reply(result(request, t.list(request)))
	case wire.MethodCallTool:
		return t.call(request, caller)
	case wire.MethodListen:
		// The tools never change, so there is nothing to hear until the end.
		caller.Notify(wire.NewNotification(wire.NotifyAcknowledged,
			fmt.Appendf(nil, `{"_meta":{%q:%s},"notifications":{}}`, wire.MetaSubscriptionID, request.ID)))
		return t.answer(request, caller, func(ctx context.Context) *wire.Message {
			<-ctx.Done()
			return wire.NewError(request, context.Cause(ctx))
		})
	default:
		return wire.Nobody{}.Request(request, caller)
	}
	return wire.Settled
}

// Notify implements wire.Peer.
func (t *Toolbox) Notify(*wire.Message) {}

// Close fails the requests in flight.
func (t *Toolbox) Close() error {
	t.close(wire.Mark(errors.New("the toolbox was closed"), wire.ErrConnectionLost))
	return nil
}

func serverInfo() object { return object{"name": "duduclaw-toolbox", "version": schema.Version()} }

func uncached(body object) object {
	body["cacheScope"], body["ttlMs"] = "private", 0
	return body
}

func result(request *wire.Message, body object) *wire.Message {
	if request.IsModern() {
		body["resultType"], body[wire.Meta] = "complete", object{wire.MetaServerInfo: serverInfo()}
	}
	data, err := json.Marshal(body, json.Deterministic(true))
	if err != nil {
		return wire.NewError(request, err)
	}
	return wire.NewResult(request, data)
}

func (t *Toolbox) list(request *wire.Message) object {
	definitions := make([]object, len(t.tools))
	for i, tool := range t.tools {
		definitions[i] = tool.definition()
	}
	if request.IsModern() {
		return uncached(object{"tools": definitions})
	}
	return object{"tools": definitions}
}

func (t *Toolbox) call(request *wire.Message, caller wire.Caller) wire.Cancel {
	name := rawjson.GetText(request.Params, "name")
	i := slices.IndexFunc(t.tools, func(tool tool) bool { return tool.name == name })
	if i < 0 {
		hint := text.DidYouMean(name, slices.Collect(maps.Keys(policy.ToolboxEffects())))
		return wire.Fail(request, caller, &wire.Error{Code: wire.CodeInvalidParams, Message: fmt.Sprintf("unknown tool %q%s", text.Clip(name, 100), hint)})
	}
	return t.answer(request, caller, func(ctx context.Context) *wire.Message {
		// A failure is a result, so that the model reads it and can do better.
		output, err := t.tools[i].call(ctx, rawjson.Get(request.Params, "arguments"))
		if err != nil {
			output = err.Error()
		}
		return result(request, object{"content": []object{{"type": "text", "text": output}}, "isError": err != nil})
	})
}

// answer sends what work returns, unless the request is cancelled first.
func (t *Toolbox) answer(request *wire.Message, caller wire.Caller, work func(context.Context) *wire.Message) wire.Cancel {
	if err := context.Cause(t.open); err != nil {
		return wire.Fail(request, caller, wire.Mark(err, wire.ErrNotRun))
	}
	ctx, stop := context.WithCancel(t.open)
	var cancelled atomic.Bool
	go func() {
		defer stop()
		if reply := work(ctx); !cancelled.Load() {
			caller.Reply(reply)
		}
	}()
	return func(string) {
		cancelled.Store(true)
		stop()
	}
}
