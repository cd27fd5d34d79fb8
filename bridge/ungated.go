package bridge

import (
	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/session"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// Define returns a server as it is applied for an agent.
func (o *Opener) Define(agent, server string) (*Definition, error) {
	return o.link(Target{Agent: agent, Server: server}).currentDefinition()
}

// Connect returns a pipe with no gate, for duduclaw's own requests: locking
// tools, checking a sign-in, receiving events. No client may get at it, and
// what it brings must pass the agent's Redactor before a model sees it.
func (o *Opener) Connect(definition Definition, client wire.Peer) wire.Pipe {
	pipe := &ungated{secrets: definition.Secrets, tokens: &o.files(definition.Agent).tokens}
	dial := func(client wire.Peer) (wire.Pipe, error) {
		return o.dial(definition, policy.Explore, client, pipe.tokens.concealer(definition.Name))
	}
	server := definition.Server
	pipe.Pipe = session.New(session.Options{Dial: dial, Client: client, Era: server.Era, Probe: server.IsRemote(), Log: o.Log})
	return pipe
}

// Redactor returns what redacts for an agent under the applied config.
func (o *Opener) Redactor(agent string) (*redact.Redactor, error) {
	now, err := o.files(agent).current()
	if err != nil {
		return nil, err
	}
	return now.redactor(), nil
}

// An ungated pipe takes secrets out of errors, which end up in logs and on terminals.
type ungated struct {
	wire.Pipe
	secrets schema.SecretValues
	tokens  *usedTokens
}

func (u *ungated) Request(request *wire.Message, caller wire.Caller) wire.Cancel {
	return u.Pipe.Request(request, wire.OnReply(caller, func(reply *wire.Message) {
		if reply.Error != nil {
			reply = u.mask(reply)
		}
		caller.Reply(reply)
	}))
}

func (u *ungated) mask(reply *wire.Message) *wire.Message {
	message := rawjson.GetText(reply.Error, "message")
	var tokens []string
	if used := u.tokens.all.Load(); used != nil {
		tokens = *used
	}
	masked := redact.ForLogs(u.secrets, tokens...).Replace(message)
	if masked == message {
		return reply
	}
	return wire.NewError(reply, wire.Mark(&wire.Error{Code: reply.Code(), Message: masked, Data: rawjson.Get(reply.Error, "data")}, reply.Err()))
}
