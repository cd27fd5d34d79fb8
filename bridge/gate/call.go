package gate

import (
	"context"
	"errors"
	"fmt"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func (g *Gate) callTool(p *passage) {
	if p.subject = rawjson.GetText(p.request.Params, "name"); p.subject == "" {
		p.refuse("ambiguous", errors.New("the call names no tool"))
		return
	}
	// Markers are restored first, so that the verdict is about what the server will get.
	params, changed, err := p.terms.Redactor().Restore(g.Server+"."+p.subject, p.request.Params)
	if err == nil && changed && rawjson.GetText(params, "name") != p.subject {
		err = errors.New("the name of a tool cannot hold a redaction marker")
	}
	if err != nil {
		p.refuse("redaction_marker", err)
		return
	}
	if changed {
		p.request = p.request.WithParam(params)
		if _, refusal := wire.ParseStrict(p.request.Bytes()); refusal != nil { // an original may repeat a member's name
			p.refuse("ambiguous", errors.New("with its redaction markers restored, a server could read it differently"))
			return
		}
	}
	if p.arguments = rawjson.Get(params, "arguments"); string(p.arguments) == "null" {
		p.arguments = nil
	} else if p.arguments != nil && !rawjson.IsObject(p.arguments) {
		p.refuse("ambiguous", errors.New("its arguments are not an object"))
		return
	}
	g.judgeTool(p)
}

func (g *Gate) judgeTool(p *passage) {
	if !g.needsListing(p.terms, p.subject) {
		g.judgeListed(p, nil)
	} else if listed := g.catalog.having(p.subject); listed != nil {
		g.judgeListed(p, listed)
	} else {
		g.afterListing(p.request, func(listed *catalog, err error) {
			if p.listFailed = err; p.renewTerms() {
				g.judgeListed(p, listed)
			}
		})
	}
}

// needsListing is false if nothing that the server says about a tool could change its verdict.
func (g *Gate) needsListing(terms *Terms, tool string) bool {
	server, _ := terms.Judge.Server(g.Server)
	_, declared := server.Effects[tool] // a pattern there also fits a name that the server would take for another
	return terms.Pins != nil || !declared && !server.Toolbox
}

func (g *Gate) judgeListed(p *passage, listed *catalog) {
	if twin := listed.lookalike(p.subject); twin != "" {
		p.refuse("ambiguous", fmt.Errorf("the server has no such tool, and could take it for %q", twin))
		return
	}
	call := g.callOf(p.terms, listed, p.subject)
	call.Arguments = p.arguments
	p.enforce(p.terms.Judge.Decide(call), g.judgeTool)
}

func (g *Gate) callOf(terms *Terms, listed *catalog, name string) policy.Call {
	call := policy.Call{Server: g.Server, Tool: name, Lane: g.Lane}
	tool := listed.find(name)
	if tool != nil {
		call.Hints = &tool.hints
	}
	if terms.Pins != nil {
		call.Pin = terms.Pins.Check(name, tool.pin())
	}
	return call
}

// Effect is the effect of the tool that a tools/call names. It may wait for
// the server's tools to be listed, and is modify for a tool that stays unknown.
func (g *Gate) Effect(ctx context.Context, request *wire.Message) policy.Effect {
	terms := g.reading.Load().terms // recent enough, as no verdict rests on it
	if terms == nil {
		return policy.Modify
	}
	name := rawjson.GetText(request.Params, "name")
	var listed *catalog
	if g.needsListing(terms, name) {
		listed = g.awaitCatalog(ctx, request, name)
	}
	server, _ := terms.Judge.Server(g.Server)
	effect, _ := server.Classify(name, g.callOf(terms, listed, name).Hints)
	return effect
}

// InputSchema is the schema of the tool that a tools/call names, or nil. It waits as Effect does.
func (g *Gate) InputSchema(ctx context.Context, request *wire.Message) []byte {
	name := rawjson.GetText(request.Params, "name")
	if tool := g.awaitCatalog(ctx, request, name).find(name); tool != nil {
		return rawjson.Get(tool.definition, "inputSchema")
	}
	return nil
}

func (g *Gate) awaitCatalog(ctx context.Context, request *wire.Message, tool string) *catalog {
	if listed := g.catalog.having(tool); listed != nil {
		return listed
	}
	done := make(chan *catalog, 1)
	g.afterListing(request, func(listed *catalog, _ error) { done <- listed })
	select {
	case listed := <-done:
		return listed
	case <-ctx.Done():
		return nil
	}
}
