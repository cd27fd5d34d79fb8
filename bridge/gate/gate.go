// Package gate stands between a client and one server, and enforces an agent's
// policy on every message. Every front reaches its tools through a Gate.
package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// Options say whose calls a Gate judges, and with what.
type Options struct {
	Agent  string
	Server string
	Lane   policy.Lane
	Client wire.Peer

	// Terms returns the terms in force now, and the same pointer for as long as
	// they stay the same. It is asked for each message.
	Terms func() (*Terms, error)
	// Connect returns the pipe to the server, which reports to client.
	Connect   func(client wire.Peer) wire.Pipe
	Approvals Approvals
	Audit     home.Auditor
	// Listed gets the tools of each full listing, for display elsewhere.
	Listed func(lockfile.Tools)
	// Finished, if set, gets the time that the server took over each tool call.
	Finished func(time.Duration)
}

// A Gate is the wire.Pipe that a client gets in place of the server's own.
type Gate struct {
	Options
	upstream wire.Pipe

	ctx        context.Context // ends on Close
	stop       context.CancelCauseFunc
	background sync.WaitGroup

	attended context.Context // ends once the client has left
	leave    context.CancelFunc

	catalog   catalogCache
	holds     holds
	announcer announcer
	reading   atomic.Pointer[reading]
}

// New returns a Gate, which connects when it has something to send.
func New(options Options) *Gate {
	g := &Gate{Options: options}
	g.ctx, g.stop = context.WithCancelCause(context.Background())
	g.attended, g.leave = context.WithCancel(g.ctx)
	g.upstream = options.Connect(&inbound{gate: g, client: sessionClient{options.Client, &g.announcer}})
	terms, _ := options.Terms() // a request reads them again, and reports why there are none
	g.reading.Store(&reading{terms: terms})
	g.background.Go(g.watchTerms)
	return g
}

// Request implements wire.Peer.
func (g *Gate) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	p := &passage{inbound: inbound{gate: g, client: caller}, request: request, caller: caller}
	if p.terms = g.termsSince(request.Arrived); p.terms == nil && !p.renewTerms() {
		return wire.Settled
	}
	switch method := request.Method; method {
	case wire.MethodCallTool:
		g.callTool(p)
	case wire.MethodListTools:
		g.listTools(p)
	case wire.MethodInitialize, wire.MethodDiscover:
		g.handshake(p)
	case wire.MethodListen:
		g.listen(p)
	case wire.MethodReadResource, wire.MethodGetPrompt:
		g.read(p)
	case wire.MethodListPrompts, wire.MethodListResources, wire.MethodListResourceTemplates, wire.MethodSubscribe, wire.MethodComplete:
		p.passUnlessBlocked(p.terms.Judge.DecideRead(g.Server, g.Lane, nil))
	case wire.MethodPing, wire.MethodSetLogLevel, wire.MethodUnsubscribe:
		p.forward()
	default:
		g.passUnknown(p)
	}
	return p.steps.Cancel
}

// read judges a resource or a prompt.
func (g *Gate) read(p *passage) {
	p.subject, p.arguments = p.request.Method, p.request.Params
	p.enforce(p.terms.Judge.DecideRead(g.Server, g.Lane, rawjson.Get(p.request.Params, "arguments")), g.read)
}

func (g *Gate) passUnknown(p *passage) {
	family, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(p.request.Method)), "/")
	switch family {
	case "events":
		p.refuse("events", errors.New("subscriptions to events are declared in the config, and not made by a client"))
	case "tools", "resources", "prompts":
		if isLookalike(p.request.Method) {
			p.refuse("ambiguous", fmt.Errorf("a server could take the method %q for another", p.request.Method))
			return
		}
		fallthrough
	default:
		p.passUnlessBlocked(p.terms.Judge.DecideUnknown(g.Server, g.Lane))
	}
}

func isLookalike(method string) bool {
	method = strings.TrimFunc(method, func(r rune) bool { return r <= ' ' })
	for _, known := range []string{wire.MethodCallTool, wire.MethodListTools, wire.MethodReadResource, wire.MethodGetPrompt} {
		if strings.EqualFold(method, known) {
			return true
		}
	}
	return false
}

// Notify implements wire.Peer. Only real notifications pass: a server might
// run a tools/call that has no id.
func (g *Gate) Notify(notification *wire.Message) {
	if !strings.HasPrefix(notification.Method, "notifications/") {
		_ = g.record(home.AuditRecord{Event: eventRefused, Tool: notification.Method, Verdict: string(policy.Block), Reason: "no_id"}) // dropped either way
	} else if _, err := g.Terms(); err == nil {
		g.upstream.Notify(notification)
	}
}

// RefusedAmbiguous records a message that was refused before it got here.
func (g *Gate) RefusedAmbiguous() {
	_ = g.Audit.Record(AmbiguousRecord(g.Agent, g.Server, g.Lane)) // refused either way
}

// ClientLeft refuses the calls that are held, or would be, since nobody should
// approve one for a client that can no longer cancel it. Other calls go on.
func (g *Gate) ClientLeft() { g.leave() }

// Close implements wire.Pipe. Held calls are refused.
func (g *Gate) Close() error {
	g.stop(errors.New("the bridge is shutting down"))
	err := g.upstream.Close()
	g.announcer.endAll()
	g.background.Wait()
	return err
}
