package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

// The audit events of the gate.
const (
	eventCalled   = "third_party_tool_called"
	eventRefused  = "third_party_tool_refused"
	eventApproval = "third_party_tool_approval"
	eventDrift    = "third_party_tool_drift"
)

// maxQuotedName bounds a name from a client or server, in errors and the audit log.
const maxQuotedName = 200

// A passage is one request on its way through the gate, and the Caller that
// its reply comes back through.
type passage struct {
	inbound
	request *wire.Message
	caller  wire.Caller

	subject    string // the tool, or the method for anything else
	arguments  []byte
	approvalID string // set once a person has approved it
	listFailed error  // why the gate could not classify the tool
	sent       time.Time

	steps wire.Steps
}

// renewTerms reads the terms in force. Without them it refuses, and returns false.
func (p *passage) renewTerms() bool {
	terms, err := p.gate.currentTerms()
	if err != nil {
		p.refuse("no_policy", err)
		return false
	}
	p.terms = terms
	return true
}

// enforce acts on a decision. After an approval, judge runs again.
func (p *passage) enforce(decision policy.Decision, judge func(*passage)) {
	if decision.Verdict == policy.Ask && p.approvalID == "" {
		p.approvalID = p.gate.holds.redeem(p)
	}
	switch {
	case decision.Verdict == policy.Block:
		p.block(decision)
	case decision.Verdict == policy.Ask && p.approvalID == "":
		p.hold(decision, judge)
	default:
		record := p.recordOf(eventCalled, decision)
		record.ID = p.approvalID
		if err := p.gate.record(record); err != nil {
			p.fail(fmt.Errorf("the audit log cannot be written, and no call runs unrecorded: %w", home.WithRemedy(err)))
			return
		}
		if p.gate.Finished != nil {
			p.sent = time.Now()
		}
		p.forward()
	}
}

func (p *passage) passUnlessBlocked(decision policy.Decision) {
	if decision.Verdict == policy.Block {
		p.block(decision)
	} else {
		p.forward()
	}
}

func (p *passage) forward() { p.forwardAs(p) }

func (p *passage) forwardAs(caller wire.Caller) {
	p.steps.Take(func() wire.Cancel { return p.gate.upstream.Request(p.request, caller) })
}

// inBackground runs a step that waits. Its context ends if the client cancels or parent ends.
func (p *passage) inBackground(parent context.Context, step func(context.Context)) {
	p.steps.Take(func() wire.Cancel {
		ctx, cancel := context.WithCancel(parent)
		p.gate.background.Go(func() {
			defer cancel()
			step(ctx)
		})
		return func(string) { cancel() }
	})
}

// Reply implements wire.Caller.
func (p *passage) Reply(reply *wire.Message) {
	if !p.sent.IsZero() {
		p.gate.Finished(time.Since(p.sent))
	}
	if errors.Is(reply.Cause, wire.ErrConnectionLost) {
		p.gate.catalog.forget()
	}
	if p.approvalID != "" && reply.NeedsInput() {
		p.gate.holds.extend(p, reply)
	}
	scope := redact.Content
	if method := p.request.Method; method == wire.MethodListTools || method == wire.MethodInitialize || method == wire.MethodDiscover {
		scope = redact.Definitions
	}
	redacted, err := p.redact(reply, scope)
	if err != nil {
		redacted = wire.NewError(p.request, fmt.Errorf("the server answered, but its reply is withheld because it could not be redacted: %w", err))
	}
	p.caller.Reply(redacted)
}

func (p *passage) block(decision policy.Decision) {
	_ = p.gate.record(p.recordOf(eventRefused, decision)) // refused either way
	var why string
	switch lane := p.gate.Lane; {
	case decision.Basis == policy.ByLock && p.listFailed != nil:
		why = "it cannot be compared with the lock file"
	case decision.Basis == policy.ByLock && decision.EffectSource == policy.Unclassified:
		why = "the server lists no such tool, and only locked tools may be called"
	case decision.Basis == policy.ByLock:
		why = "its definition is new or has changed since it was locked"
	case decision.Basis == policy.ByLane && lane == policy.Explore:
		why = "the explore lane allows only reading"
	case decision.Basis == policy.ByLane:
		why = fmt.Sprintf("%q is not a lane; use normal or explore", lane)
	default:
		why = "blocked by " + decision.DecidedBy()
	}
	if p.listFailed != nil {
		why += fmt.Sprintf(" (the server's tools could not be listed: %v)", p.listFailed)
	}
	p.fail(errors.New(why))
}

// refuse turns a request away for a reason other than its verdict.
func (p *passage) refuse(reason string, why error) {
	record := p.recordOf(eventRefused, policy.Decision{Verdict: policy.Block})
	record.Reason, record.ID = reason, p.approvalID
	_ = p.gate.record(record) // refused either way
	p.fail(why)
}

func (p *passage) fail(why error) {
	name := p.gate.Server + "." + p.name()
	if p.request.Method == wire.MethodInitialize {
		name = "the connection to " + p.gate.Server
	} else if p.subject == "" || p.request.Method != wire.MethodCallTool {
		name = p.name() + " on " + p.gate.Server
	}
	refusal := wire.NewError(p.request, &wire.Error{Code: wire.CodeRefused, Message: fmt.Sprintf("duduclaw refused %s: %v", name, why)})
	if p.listFailed != nil { // the server's own words are in it
		p.Reply(refusal)
	} else {
		p.caller.Reply(refusal)
	}
}

func (p *passage) name() string { return text.Clip(cmp.Or(p.subject, p.request.Method), maxQuotedName) }

func (p *passage) recordOf(event string, decision policy.Decision) home.AuditRecord {
	return home.AuditRecord{
		Event: event, Tool: p.name(),
		Effect: string(decision.Effect), Verdict: string(decision.Verdict), Basis: string(decision.Basis), Rule: decision.Rule,
	}
}

// AmbiguousRecord is the audit record of a message that wire.ParseStrict refused, since a server could read it differently.
func AmbiguousRecord(agent, server string, lane policy.Lane) home.AuditRecord {
	return home.AuditRecord{Event: eventRefused, Agent: agent, Server: server, Lane: string(lane), Verdict: string(policy.Block), Reason: "ambiguous"}
}

func (g *Gate) record(record home.AuditRecord) error {
	record.Agent, record.Server, record.Lane = g.Agent, g.Server, string(g.Lane)
	record.Tool = text.Clip(record.Tool, maxQuotedName)
	return g.Audit.Record(record)
}
