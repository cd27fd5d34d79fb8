package gate

import (
	"fmt"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/policy"
)

// inbound is the client as the server gets to see it: behind redaction.
type inbound struct {
	gate   *Gate
	client wire.Peer
	terms  *Terms // of the request that the messages belong to; nil if to none
}

// Request implements wire.Peer.
func (in *inbound) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	redacted, err := in.redact(request, redact.Content)
	if err != nil {
		return wire.Fail(request, caller, fmt.Errorf("duduclaw withheld the request: %w", err))
	}
	return in.client.Request(redacted, caller)
}

// Notify implements wire.Peer.
func (in *inbound) Notify(notification *wire.Message) {
	g := in.gate
	switch notification.Method {
	case wire.NotifyToolsChanged:
		g.catalog.forget()
	case wire.NotifyResourceUpdated:
		if terms, err := g.Terms(); err != nil || terms.Judge.DecideRead(g.Server, g.Lane, nil).Verdict == policy.Block {
			return
		}
	}
	if redacted, err := in.redact(notification, redact.Content); err == nil {
		in.client.Notify(redacted)
	}
}

// redact uses the terms that a request went out under, since the process that
// answers it may hold a secret that has been replaced, and also the latest.
func (in *inbound) redact(m *wire.Message, scope redact.Scope) (_ *wire.Message, err error) {
	terms := in.terms
	if terms == nil {
		if terms, err = in.gate.Terms(); err != nil {
			return nil, err
		}
	} else if latest := in.gate.reading.Load().terms; latest != nil && latest != terms {
		if m, err = latest.Redactor().Message(m, scope); err != nil {
			return nil, err
		}
		scope = redact.Definitions
	}
	return terms.Redactor().Message(m, scope)
}
