package gateway

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// acceptPatience is how long a call on a stream waits to learn its tool's
// effect. It is then accepted all the same, and counts as a write.
const acceptPatience = time.Second

// readCall reads a tools/call, or refuses the body and returns nil.
func (c client) readCall(w http.ResponseWriter, r *http.Request) *wire.Message {
	switch m := c.readMessage(w, r); {
	case m == nil:
	case m.Method != "" && m.Method != wire.MethodCallTool:
		refuse(w, m, invalidf(wire.CodeMethodNotFound, "method not found; this route takes only tools/call, and /mcp takes the rest"))
	case !m.IsRequest():
		refuse(w, nil, invalidf(wire.CodeInvalidRequest, "the call needs an id and a method"))
	default:
		return m
	}
	return nil
}

// serveCall answers one call with one reply.
func (c client) serveCall(w http.ResponseWriter, r *http.Request) {
	if request := c.readCall(w, r); request != nil {
		c.inEraOf(request).exchange(w, r, delivery{request: request, owner: c.holder.ctx, status: callStatus})
	}
}

func callStatus(reply *wire.Message) int {
	if reply.Error == nil {
		return http.StatusOK
	}
	switch reply.Code() {
	case wire.CodeParse, wire.CodeInvalidRequest, wire.CodeInvalidParams:
		return http.StatusBadRequest
	case wire.CodeMethodNotFound:
		return http.StatusNotFound
	case wire.CodeRefused:
		return http.StatusForbidden
	}
	return http.StatusInternalServerError
}

// serveStreamCall accepts a call whose progress and reply go to a feed.
func (c client) serveStreamCall(w http.ResponseWriter, r *http.Request) {
	request := c.readCall(w, r)
	if request == nil {
		return
	}
	f := c.holder.enterFeed(r.URL.Query().Get("conn_id"))
	if f == nil {
		refuse(w, request, refusalf(http.StatusForbidden, "this key has no stream with that conn_id; open one with GET /mcp/v1/stream"))
		return
	}
	if rawjson.Get(request.Params, wire.Meta, wire.MetaProgressToken) == nil {
		request = request.WithParam(request.ID, wire.Meta, wire.MetaProgressToken)
	}
	ctx, cancel := context.WithTimeout(r.Context(), acceptPatience)
	defer cancel()
	o := newOutbox(wire.Nobody{})
	p, err := c.inEraOf(request).start(ctx, request, o)
	if err != nil {
		f.leave()
		refuse(w, request, err)
		return
	}
	tool := rawjson.Quote(rawjson.GetText(request.Params, "name"))
	f.push([3][]byte{fmt.Appendf(nil, `{"status":"running","tool":%s,"conn_id":%q,"id":%s}`, tool, f.id, request.ID)})
	go func() {
		defer f.leave()
		p.finish(f.relay(c.holder.ctx, o))
	}()
	writeJSON(w, http.StatusAccepted, fmt.Appendf(nil, `{"accepted":true,"conn_id":%q}`, f.id))
}

// relay moves a call's messages to the feed, and reports whether it got to the reply.
func (f *feed) relay(ctx context.Context, o *outbox) (answered bool) {
	for {
		queue, reply, over := o.take()
		if reply != nil {
			queue = append(queue, reply)
		}
		for _, m := range queue {
			f.push(m.Parts())
		}
		if over {
			return reply != nil
		}
		select {
		case <-o.wake:
		case <-ctx.Done():
			return false
		}
	}
}
