package schema

import (
	"cmp"
	"maps"

	"duduclaw.dev/duduclaw/schema/policy"
)

// An Agent is an identity with its own grants, rules and credentials.
type Agent struct {
	Client

	Servers          map[string]Grant          `json:"servers,omitempty"`
	ActionRules      map[string]policy.Rule    `json:"action_rules,omitempty"`
	DefaultVerdict   policy.Verdict            `json:"default_verdict,omitzero"`
	ApprovalChannel  string                    `json:"approval_channel,omitzero"`
	Redact           Redaction                 `json:"redact,omitzero"`
	Subscriptions    map[string]Subscription   `json:"subscriptions,omitempty"`
	Responsibilities map[string]Responsibility `json:"responsibilities,omitempty"`
	DelegatesTo      Set                       `json:"delegates_to,omitempty"`
}

// A Grant lets an agent use a server, with its own credentials if need be.
type Grant struct {
	Auth           *Auth            `json:"auth,omitzero"`
	Cwd            string           `json:"cwd,omitzero"`
	TrustReadHints *bool            `json:"trust_read_hints,omitzero"`
	Env            map[string]Value `json:"env,omitempty"`
	Headers        map[string]Value `json:"headers,omitempty"`
}

// Fields gives what a grant adds to a connection, as the same fields of a server.
func (g Grant) Fields() Server {
	fields := Server{Cwd: g.Cwd, Env: g.Env, Remote: Remote{Headers: g.Headers}}
	if g.Auth != nil {
		fields.Auth = *g.Auth
	}
	return fields
}

// GrantedServer is a server as one agent sees it, with the grant laid over it.
// Its maps may be shared with c, so treat them as read-only.
func (c *Config) GrantedServer(agent, name string) (Server, bool) {
	grant, granted := c.Agents[agent].Servers[name]
	server, declared := c.Servers[name]
	if !granted || !declared {
		return Server{}, false
	}
	if grant.Auth != nil {
		server.Auth = *grant.Auth
	}
	if grant.TrustReadHints != nil {
		server.TrustReadHints = *grant.TrustReadHints
	}
	server.Cwd = cmp.Or(grant.Cwd, server.Cwd)
	server.Env = overlay(server.Env, grant.Env)
	server.Headers = overlay(server.Headers, grant.Headers)
	return server, true
}

// PolicyOf gathers what binds one agent.
func (c *Config) PolicyOf(name string) policy.Policy {
	agent := c.Agents[name]
	servers := make(map[string]policy.Server, len(agent.Servers))
	for serverName := range agent.Servers {
		if server, ok := c.GrantedServer(name, serverName); ok {
			servers[serverName] = policy.Server{
				Effects:        server.Effects,
				TrustReadHints: server.TrustReadHints,
				Toolbox:        server.IsToolbox(),
			}
		}
	}
	return policy.Policy{
		DefaultVerdict: cmp.Or(agent.DefaultVerdict, policy.Allow),
		Rules:          agent.ActionRules,
		Guardrails:     c.Guardrails,
		Servers:        servers,
	}
}

func overlay(base, additions map[string]Value) map[string]Value {
	if len(additions) == 0 {
		return base
	}
	merged := make(map[string]Value, len(base)+len(additions))
	maps.Copy(merged, base)
	maps.Copy(merged, additions)
	return merged
}
