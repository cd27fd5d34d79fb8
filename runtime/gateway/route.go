package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

// route finds the server that a request to /mcp is for, and gives it that server's own name for its subject.
func (c client) route(ctx context.Context, request *wire.Message) (server string, _ *wire.Message, err error) {
	listing, path := wire.MethodListPrompts, []string{"name"}
	switch request.Method {
	case wire.MethodCallTool:
		listing = wire.MethodListTools
	case wire.MethodGetPrompt:
	case wire.MethodReadResource, wire.MethodSubscribe, wire.MethodUnsubscribe:
		server, err = c.serverOfResource(ctx, rawjson.GetText(request.Params, "uri"), request)
		return server, request, err
	case wire.MethodComplete:
		if uri := rawjson.GetText(request.Params, "ref", "uri"); uri != "" {
			server, err = c.serverOfResource(ctx, uri, request)
			return server, request, err
		}
		path = []string{"ref", "name"}
	default:
		return "", nil, invalidf(wire.CodeMethodNotFound, "method not found; /mcp/servers/NAME passes a server's own methods")
	}
	public := rawjson.GetText(request.Params, path...)
	server, name := c.split(public)
	if server == "" || name == "" {
		return "", nil, c.unknownName(public)
	}
	if looksChanged(name) {
		listed := c.prefixOf(server) + name
		if c.known(server, listing)[listed] == "" {
			c.list(context.WithoutCancel(ctx), server, listing, request, wire.Nobody{})
		}
		name = cmp.Or(c.known(server, listing)[listed], name)
	}
	if name != public {
		request = request.WithParam(rawjson.Quote(name), path...)
	}
	return server, request, nil
}

// split takes server__name, server.name, or the bare name of a toolbox tool.
func (c client) split(public string) (server, name string) {
	terms := c.gateway.terms.Load()
	for _, separator := range [...]string{separator, "."} {
		if server, name, found := strings.Cut(public, separator); found && terms.grants(c.holder.agent, server) {
			return server, name
		}
	}
	for server := range terms.config.Agents[c.holder.agent].Servers {
		if name, found := strings.CutPrefix(public, publicServer(server)+separator); found {
			return server, name
		}
	}
	if _, builtIn := policy.ToolboxEffect(public); builtIn {
		return c.toolbox(), public
	}
	return "", ""
}

func (c client) unknownName(public string) error {
	if public == "" {
		return invalidf(wire.CodeInvalidParams, "the request's params lack a name")
	}
	public = text.Clip(public, 2*maxName)
	var hint string
	if c.toolbox() != "" {
		hint = text.DidYouMean(public, slices.Collect(maps.Keys(policy.ToolboxEffects())))
	}
	servers := strings.Join(c.gateway.terms.Load().serversOf(c.holder.agent), ", ")
	return invalidf(wire.CodeInvalidParams, "%q is unknown%s; names are written SERVER__NAME, and the servers are %s", public, hint, servers)
}

// serverOfResource finds whose resource a URI is. It is never tried on others, who have no business seeing it.
func (c client) serverOfResource(ctx context.Context, uri string, request *wire.Message) (string, error) {
	servers := c.gateway.terms.Load().serversOf(c.holder.agent)
	if len(servers) == 1 {
		return servers[0], nil
	}
	if server := c.lister(servers, uri); server != "" {
		return server, nil
	}
	var both sync.WaitGroup
	for _, method := range []string{wire.MethodListResources, wire.MethodListResourceTemplates} {
		both.Go(func() { c.listEach(ctx, method, request, wire.Nobody{}) })
	}
	both.Wait()
	if server := c.lister(servers, uri); server != "" {
		return server, nil
	}
	code := -32002 // the legacy era's "resource not found"
	if c.modern {
		code = wire.CodeInvalidParams
	}
	return "", &wire.Error{Code: code, Message: "no server lists this resource or a template for it; read it through /mcp/servers/NAME", Data: rawjson.Set(nil, rawjson.Quote(uri), "uri")}
}

// lister is the first server that has listed a URI, or else the one whose template fits it best.
func (c client) lister(servers []string, uri string) (best string) {
	longest := 0
	for _, server := range servers {
		if c.known(server, wire.MethodListResources)[uri] != "" {
			return server
		}
		for template := range c.known(server, wire.MethodListResourceTemplates) {
			if fixed, _, _ := strings.Cut(template, "{"); len(fixed) > longest && strings.HasPrefix(uri, fixed) {
				best, longest = server, len(fixed)
			}
		}
	}
	return best
}
