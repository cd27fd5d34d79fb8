package gateway

import (
	"net/http"
	"strings"
)

// A route is one of the paths that need an agent's key.
type route struct {
	serve      func(client, http.ResponseWriter, *http.Request)
	methods    string // as in an Allow header
	server     string
	keyInQuery bool // for EventSource, which cannot set a header
}

func (g *Gateway) route(path string) route {
	const streamable = "POST, GET, DELETE"
	switch server, named := strings.CutPrefix(path, "/mcp/servers/"); {
	case path == "/mcp/v1/call":
		return route{serve: client.serveCall, methods: http.MethodPost}
	case g.CallsOnly:
	case named:
		return route{serve: client.serveMCP, methods: streamable, server: server}
	case path == "/mcp":
		return route{serve: client.serveMCP, methods: streamable}
	case path == "/mcp/v1/stream":
		return route{serve: client.serveStream, methods: http.MethodGet, keyInQuery: true}
	case path == "/mcp/v1/stream/call":
		return route{serve: client.serveStreamCall, methods: http.MethodPost}
	}
	return route{}
}

func (r route) takes(method string) bool {
	for allowed := range strings.SplitSeq(r.methods, ", ") {
		if allowed == method {
			return true
		}
	}
	return false
}

// ServeHTTP implements http.Handler.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, terms := strings.TrimSuffix(r.URL.Path, "/"), g.terms.Load()
	route, isHealth := g.route(path), path == "/healthz"
	if route.serve != nil || isHealth {
		terms.origins.share(w, r)
	}
	switch {
	case !negotiate(w, r):
	case isHealth && r.Method == http.MethodOptions:
		preflight(w, r, http.MethodGet)
	case isHealth:
		writeJSON(w, http.StatusOK, []byte(`{"status":"ok"}`))
	case route.serve == nil && (g.CallsOnly || g.Routes == nil):
		http.NotFound(w, r)
	case route.serve == nil:
		g.Routes.ServeHTTP(w, r)
	default:
		if h, err := terms.check(w, r, route); err != nil {
			refuse(w, nil, err)
		} else if h != nil {
			route.serve(client{gateway: g, holder: h, server: route.server}, w, r)
		}
	}
}

// check finds who makes a request. It answers a preflight itself, and then returns neither.
func (t *terms) check(w http.ResponseWriter, r *http.Request, route route) (*holder, error) {
	if err := t.origins.check(r); err != nil {
		return nil, err
	}
	if r.Method == http.MethodOptions {
		preflight(w, r, route.methods)
		return nil, nil
	}
	key := bearer(r)
	if key == "" && route.keyInQuery {
		key = keyInQuery(r)
	}
	h, err := t.authenticate(key)
	if err != nil {
		return nil, err
	}
	_, applied := t.config.Agents[h.agent]
	switch {
	case h.agent == "":
		return nil, refusalf(http.StatusForbidden, "this key has a role and no agent, so it reaches no tools")
	case !applied:
		return nil, refusalf(http.StatusForbidden, "this key's agent, %q, is not run on this host", h.agent)
	case route.server != "" && !t.grants(h.agent, route.server):
		return nil, refusalf(http.StatusNotFound, "agent %q has no such server; it has %s", h.agent, strings.Join(t.serversOf(h.agent), ", "))
	case !route.takes(r.Method):
		w.Header().Set("Allow", route.methods)
		return nil, refusalf(http.StatusMethodNotAllowed, "this route takes only %s", route.methods)
	}
	return h, nil
}
