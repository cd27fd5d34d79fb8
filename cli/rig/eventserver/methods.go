package eventserver

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"
)

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

// fail gives one of the extension's errors by its code in the SEP.
func (o Options) fail(code int, message string) *rpcError {
	if o.Sketch {
		code += 12
	}
	return &rpcError{code, message}
}

// answer serves one request. It has neither result nor error if ctx ended first.
func (s *Server) answer(ctx context.Context, r Request, notify func(notification)) (object, *rpcError) {
	s.mu.Lock()
	s.requests = append(s.requests, r)
	o := s.options
	s.mu.Unlock()
	mode := map[string]string{"events/poll": "poll", "events/stream": "push", "events/subscribe": "webhook"}[r.Method]
	switch {
	case mode != "" && r.Params.Name != Event:
		return nil, o.fail(-32023, "no such event")
	case mode != "" && !slices.Contains(o.Modes, mode):
		return nil, o.fail(-32026, "no such delivery")
	case r.Method == "server/discover" && !o.Sketch:
		return object{"supportedVersions": []string{"2026-07-28"}, "capabilities": o.capabilities(), "ttlMs": 0, "cacheScope": "private"}, nil
	case r.Method == "initialize" && o.Sketch:
		return object{"protocolVersion": "2025-11-25", "capabilities": o.capabilities(), "serverInfo": object{"name": "eventserver", "version": "1"}}, nil
	case r.Method == "tools/list":
		return object{"tools": []object{}}, nil
	case r.Method == "events/list" && !o.NoList:
		return o.list(), nil
	case r.Method == "subscriptions/listen" && !o.Sketch:
		s.listen(ctx, notify)
		return nil, nil
	case r.Method == "events/poll":
		return s.poll(r.Params, o), nil
	case r.Method == "events/stream":
		s.stream(ctx, r.Params, o, notify)
		return nil, nil
	case r.Method == "events/subscribe":
		return s.subscribe(r.Params, o)
	case r.Method == "events/unsubscribe":
		s.unsubscribe(r.Params.Delivery.URL)
		return object{}, nil
	default:
		return nil, &rpcError{-32601, "method not found"}
	}
}

func (o Options) capabilities() object {
	switch events := (object{"listChanged": !o.Sketch}); {
	case o.NoCapability:
		return object{"tools": object{}}
	case o.Sketch:
		return object{"events": events}
	default:
		return object{"extensions": object{"io.modelcontextprotocol/events": events}}
	}
}

func (o Options) list() object {
	severity := object{"type": "string", "enum": []string{"P1", "P2"}, "x-mcp-header": "Severity"}
	return object{"events": []object{{
		"name": Event, "description": "An incident was opened.", "delivery": o.Modes,
		"inputSchema":   object{"type": "object", "properties": object{"severity": severity}},
		"payloadSchema": object{"type": "object"},
	}}}
}

func (s *Server) listen(ctx context.Context, notify func(notification)) {
	inbox, closeInbox := s.openInbox("subscriptions/listen")
	defer closeInbox()
	notify(notification{"notifications/subscriptions/acknowledged", object{"notifications": object{"eventsListChanged": true}}})
	for {
		select {
		case n := <-inbox:
			notify(n)
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) poll(p Params, o Options) object {
	const batch = 100
	position := s.position(p.Cursor)
	events, _ := s.after(position, batch+1)
	more := len(events) > batch
	events = append([]object{}, events[:min(len(events), batch)]...)
	return object{
		"events": events, "cursor": strconv.Itoa(position + len(events)), "truncated": false, "hasMore": more,
		"nextPollMs": cmp.Or(o.NextPoll.Milliseconds(), 1),
	}
}

// stream sends no heartbeat of its own accord, so that a test can let it seem dead.
func (s *Server) stream(ctx context.Context, p Params, o Options, notify func(notification)) {
	inbox, closeInbox := s.openInbox("events/stream")
	defer closeInbox()
	position := s.position(p.Cursor)
	active := object{"cursor": strconv.Itoa(position), "truncated": false}
	if !o.Sketch {
		active["heartbeatMs"] = cmp.Or(o.Heartbeat, 30*time.Second).Milliseconds()
	}
	notify(notification{"notifications/events/active", active})
	for ctx.Err() == nil {
		events, more := s.after(position, 1)
		if len(events) > 0 {
			position++
			notify(notification{"notifications/events/event", with(events[0], "cursor", strconv.Itoa(position))})
			continue
		}
		select {
		case n := <-inbox:
			notify(n)
		case <-more:
		case <-ctx.Done():
		}
	}
}

func with(base object, name string, value any) object {
	extended := object{name: value}
	maps.Copy(extended, base)
	return extended
}
