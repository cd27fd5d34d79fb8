package gateway

import (
	"context"
	"net/http"

	"duduclaw.dev/duduclaw/bridge/remote"
	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	headerSession  = "Mcp-Session-Id"
	headerProtocol = "Mcp-Protocol-Version"
)

// serveMCP is Streamable HTTP. Each request shows its era.
func (c client) serveMCP(w http.ResponseWriter, r *http.Request) {
	var m *wire.Message
	if r.Method == http.MethodPost {
		if m = c.readMessage(w, r); m == nil {
			return
		}
		c = c.inEraOf(m)
	}
	// An initialize that names only a header's revision is a client falling back.
	claimsModern := r.Header.Get(headerProtocol) >= wire.ModernVersion && (m == nil || m.Method != wire.MethodInitialize)
	switch {
	case m == nil && (claimsModern || r.Header.Get(headerSession) == ""):
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, nil, refusalf(http.StatusMethodNotAllowed, "without a session, this route takes only POST"))
	case c.modern || claimsModern:
		c.serveModern(w, r, m)
	default:
		c.serveLegacy(w, r, m)
	}
}

func (c client) serveModern(w http.ResponseWriter, r *http.Request, request *wire.Message) {
	if !request.IsRequest() {
		w.WriteHeader(http.StatusAccepted) // over HTTP, this era gives a client nothing to notify of
		return
	}
	if err := checkModern(r.Header, request); err != nil {
		refuse(w, request, err)
		return
	}
	d := delivery{request: request, owner: c.holder.ctx, streams: acceptsEvents(r), status: modernStatus}
	if request.Method == wire.MethodListen {
		done, err := c.holder.openStream()
		if err != nil {
			refuse(w, request, err)
			return
		}
		defer done()
		d.endless, d.streams = true, true
	}
	c.header = r.Header
	c.exchange(w, r, d)
}

// exchange answers a request that belongs to no session.
func (c client) exchange(w http.ResponseWriter, r *http.Request, d delivery) {
	o := newOutbox(wire.Nobody{})
	p, err := c.start(r.Context(), d.request, o)
	if err != nil {
		refuse(w, d.request, err)
		return
	}
	p.finish(c.deliver(w, r, o, d))
}

// checkModern refuses a request whose headers say something other than its body.
func checkModern(header http.Header, request *wire.Message) error {
	meta := rawjson.Get(request.Params, wire.Meta)
	version := rawjson.GetText(meta, wire.MetaProtocolVersion)
	if version == "" || !rawjson.IsObject(rawjson.Get(meta, wire.MetaClientCapabilities)) {
		return invalidf(wire.CodeInvalidParams, "params._meta must have %s and %s", wire.MetaProtocolVersion, wire.MetaClientCapabilities)
	}
	if stated := header[headerProtocol]; len(stated) != 1 || stated[0] != version {
		return invalidf(wire.CodeHeaderMismatch, "the MCP-Protocol-Version header must repeat the revision in params._meta")
	}
	if err := remote.CheckMirrored(header, request); err != nil {
		return err
	}
	return session.CheckRevision(request)
}

// checkParams refuses a tool call whose Mcp-Param headers differ from its arguments.
func (c client) checkParams(ctx context.Context, u *upstream, request *wire.Message) error {
	if c.header == nil || request.Method != wire.MethodCallTool {
		return nil
	}
	return remote.CheckMirroredParams(c.header, request, u.InputSchema(ctx, request))
}

func modernStatus(reply *wire.Message) int {
	switch reply.Code() {
	case wire.CodeMethodNotFound:
		return http.StatusNotFound
	case wire.CodeHeaderMismatch, wire.CodeMissingCapability, wire.CodeUnsupportedVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
