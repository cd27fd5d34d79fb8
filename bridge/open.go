// Package bridge is the path of one call. An Opener puts it together for every
// front: the gate, then the session, then the server's transport.
package bridge

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/bridge/gate"
	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
)

// An Opener connects agents to their servers, as applied in one home. It is
// safe for concurrent use, and its fields must not change once it is in use.
type Opener struct {
	Home      *home.Home
	Log       *slog.Logger
	Audit     home.Auditor
	Approvals gate.Approvals
	Vault     redact.Vault
	SignIns   oauth.Store
	// Toolbox returns the built-in server.
	Toolbox func(agent string, lane policy.Lane) wire.Pipe
	// FindCredentials picks what must be redacted from the variables of an env_file.
	FindCredentials func(variables map[string]string) []string
	// RereadBearer, if set, reads a refused bearer secret from its source again. It gives "" if there is none to read.
	RereadBearer func(ctx context.Context, d Definition) (string, error)
	// Finished, if set, gets the time that a server took over each tool call.
	Finished func(server string, took time.Duration)

	agents sync.Map // *agentFiles by name, so that an agent's connections share one reading
}

// A Target says who connects to what.
type Target struct {
	Agent  string
	Server string
	Lane   policy.Lane
	Client wire.Peer // gets the server's messages that belong to no request
	Shared bool      // many clients send requests through the one pipe
}

// A Definition is all that it takes to connect to a server.
type Definition struct {
	Agent   string
	Name    string
	Server  schema.Server // with the agent's grant laid over it
	Secrets schema.SecretValues
}

// Open returns a gated pipe, which connects on first use and follows every
// later apply. While the agent or its grant is missing, it refuses everything.
func (o *Opener) Open(target Target) *gate.Gate {
	l := o.link(target)
	options := gate.Options{
		Agent: target.Agent, Server: target.Server, Lane: target.Lane, Client: target.Client,
		Terms: l.currentTerms, Connect: l.connect, Approvals: o.Approvals, Audit: o.Audit,
		Listed: func(tools lockfile.Tools) {
			if err := o.Home.KeepListing(target.Agent, target.Server, tools); err != nil {
				o.Log.Warn("cannot keep the list of tools", "server", target.Server, "error", err)
			}
		},
	}
	if o.Finished != nil {
		options.Finished = func(took time.Duration) { o.Finished(target.Server, took) }
	}
	return gate.New(options)
}

func (o *Opener) link(target Target) *link {
	return &link{opener: o, target: target, files: o.files(target.Agent)}
}

func (o *Opener) files(agent string) *agentFiles {
	files, known := o.agents.Load(agent)
	if !known {
		files, _ = o.agents.LoadOrStore(agent, newAgentFiles(o, agent))
	}
	return files.(*agentFiles)
}
