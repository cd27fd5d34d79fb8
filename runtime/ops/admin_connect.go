package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/compiler/credential"
	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// A ConnectRequest says how an agent is to reach a remote server. What it leaves out stays as it is.
type ConnectRequest struct {
	Agent        string            `json:"agent_id"`
	Name         string            `json:"name"`
	URL          string            `json:"url"`
	Auth         string            `json:"auth"` // "oauth", "bearer" or "none"
	Bearer       string            `json:"bearer"`
	ClientID     string            `json:"client_id"`
	ClientSecret string            `json:"client_secret"`
	Headers      map[string]string `json:"headers"` // if given, in place of those that the console stored
	ServerStream *bool             `json:"server_stream"`
}

// Connect declares a connection. One that needs no OAuth is tried first.
func (a Admin) Connect(ctx context.Context, request ConnectRequest) (*Change, error) {
	m, release, err := a.amend(ctx, request.Agent, request.Name)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := m.declareRemote(ctx, request); err != nil {
		return nil, err
	}
	if err := m.declareGrant(request); err != nil {
		return nil, err
	}
	if err := m.check(ctx); err != nil {
		return nil, err
	}
	if err := m.try(ctx); err != nil {
		return nil, err
	}
	return m.save(ctx, "connect")
}

func (m *amendment) declareRemote(ctx context.Context, request ConnectRequest) error {
	address := strings.TrimSpace(request.URL)
	switch server, declared := m.Base.Servers[m.server]; {
	case !declared && address == "":
		return fmt.Errorf("the config has no server %q; give its url", m.server)
	case !declared:
		url := m.Seal(fragment.SecretName(m.server, "url"), address, credential.NewFinder().Find("", address))
		m.Config.Servers[m.server] = schema.Server{Remote: schema.Remote{URL: url}}
	case !server.IsRemote():
		return fmt.Errorf("server %q is not remote; choose another name", m.server)
	case address != "":
		// Stored credentials, of other agents too, must never go to a new address.
		values, _ := m.secretValues(ctx, []string{server.URL.Secret})
		if current, _ := values.Resolve(server.URL); current != address {
			return fmt.Errorf("server %q has another URL; remove that server first, or choose another name", m.server)
		}
	}
	if stream := request.ServerStream; stream != nil {
		server := m.Config.Servers[m.server]
		server.ServerStream = stream
		m.Config.Servers[m.server] = server
	}
	return nil
}

func (m *amendment) declareGrant(request ConnectRequest) error {
	current, granted := m.Base.GrantedServer(m.agent, m.server)
	if !granted {
		current = m.Base.Servers[m.server]
	}
	grant := m.Config.Agents[m.agent].Servers[m.server]
	switch {
	case !slices.Contains([]string{"oauth", "bearer", "none"}, request.Auth):
		return errors.New(`auth is "oauth", "bearer" or "none"`)
	case request.Bearer != "" && request.Auth != "bearer", request.ClientID+request.ClientSecret != "" && request.Auth != "oauth":
		return errors.New(`bearer goes with auth "bearer", and client_id and client_secret with "oauth"`)
	case request.Bearer != "":
		grant.Auth = &schema.Auth{Bearer: m.sealFor("token", request.Bearer)}
	case request.Auth == "oauth" && (current.Auth.OAuth == nil || request.ClientID+request.ClientSecret != ""):
		settings := *cmp.Or(current.Auth.OAuth, new(schema.OAuth))
		if request.ClientSecret != "" || request.ClientID != settings.ClientID {
			settings.ClientSecret = m.sealFor("client_secret", request.ClientSecret)
		}
		settings.ClientID = cmp.Or(request.ClientID, settings.ClientID)
		grant.Auth = &schema.Auth{OAuth: &settings}
	case request.Auth == authName(current.Auth):
	case request.Auth == "bearer":
		return errors.New("no token is stored for this server; give one as bearer")
	default:
		grant.Auth = new(schema.Auth)
	}
	if request.Headers != nil {
		grant.Headers = map[string]schema.Value{}
	}
	for _, name := range slices.Sorted(maps.Keys(request.Headers)) {
		if err := cmp.Or(schema.CheckHeaderName(name), schema.CheckHeaderValue(request.Headers[name])); err != nil {
			return fmt.Errorf("in headers: %w", err)
		}
		grant.Headers[name] = m.sealFor(name, request.Headers[name])
	}
	m.editAgent(func(agent *schema.Agent) { agent.Servers[m.server] = grant })
	return nil
}

func authName(auth schema.Auth) string {
	switch {
	case auth.OAuth != nil:
		return "oauth"
	case auth.Bearer != schema.Value{}:
		return "bearer"
	}
	return "none"
}

// sealFor makes a value a secret of the agent's own.
func (m *amendment) sealFor(label, value string) schema.Value {
	value = strings.TrimSpace(value)
	return m.Seal(fragment.SecretName(m.agent+"_"+m.server, label), value, credential.Span{End: len(value)})
}

// try connects to a remote server as it would be, unless that takes a sign-in.
func (m *amendment) try(ctx context.Context) error {
	server, _ := m.result.Config.GrantedServer(m.agent, m.server)
	if !server.IsRemote() || server.Auth.OAuth != nil {
		return nil
	}
	values, err := m.secretValues(ctx, server.SecretNames())
	if err == nil {
		login := &Login{bridge.Definition{Agent: m.agent, Name: m.server, Server: server, Secrets: values}, m.admin.Opener, m.admin.Actor}
		err = login.Check(ctx)
	}
	if err != nil {
		return fmt.Errorf("nothing was saved, as the server could not be used: %s", redact.ForLogs(values).Replace(err.Error()))
	}
	return nil
}

// secretValues prefers what is applied, so that no secret's command runs without need.
func (m *amendment) secretValues(ctx context.Context, names []string) (values schema.SecretValues, err error) {
	values = schema.SecretValues{}
	if bundle, err := m.editor.home.ReadBundle(m.agent); err == nil {
		maps.Copy(values, bundle.Secrets)
	}
	maps.Copy(values, m.Values)
	declared := maps.Clone(m.Config.Secrets)
	maps.Copy(declared, m.Base.Secrets)
	resolver := secrets.Resolver{Dir: m.editor.Dir, Keys: secrets.NewKeyring(m.editor.home)}
	for _, name := range names {
		if _, known := values[name]; !known && name != "" && err == nil {
			values[name], err = resolver.Resolve(ctx, name, declared[name])
		}
	}
	return values, err
}

// Disconnect deletes an agent's sign-in or bearer token for a server. With forget its
// grant and subscriptions go too, and so does a server that no other agent has.
func (a Admin) Disconnect(ctx context.Context, account oauth.Account, forget bool) (*Change, error) {
	had, err := Logout(ctx, a.Store, a.Opener.Audit, account, a.Actor)
	applied, granted := a.Applied.Config.GrantedServer(account.Agent, account.Server)
	if err != nil || !forget && (had || granted) && authName(applied.Auth) != "bearer" {
		return nil, err
	}
	m, release, err := a.amend(ctx, account.Agent, account.Server)
	if err != nil {
		return nil, err
	}
	defer release()
	if _, granted := m.Base.GrantedServer(m.agent, m.server); !granted {
		return nil, fmt.Errorf("agent %q has no server %q", m.agent, m.server)
	}
	m.withdraw(forget)
	if err := m.check(ctx); err != nil {
		return nil, err
	}
	switch left, granted := m.result.Config.GrantedServer(m.agent, m.server); {
	case forget && granted:
		return nil, m.notOurs("the grant", "agents", m.agent, "servers", m.server)
	case authName(left.Auth) != "bearer":
		change, err := m.save(ctx, "disconnect")
		if change != nil && change.Written && applied.IsRemote() && !had {
			err = a.audit(home.AuditRecord{Event: auditDisconnected, Agent: m.agent, Server: m.server})
		}
		return change, err
	case m.result.Config.Agents[m.agent].Servers[m.server].Auth != nil:
		return nil, m.notOurs("the token", "agents", m.agent, "servers", m.server, "auth")
	case m.Config.Servers[m.server].Auth == left.Auth:
		return nil, errors.New("other agents use the same token; remove the server from this agent instead")
	default:
		return nil, m.notOurs("the token", "servers", m.server, "auth")
	}
}

func (m *amendment) withdraw(forget bool) {
	m.editAgent(func(agent *schema.Agent) {
		if grant, ours := agent.Servers[m.server]; forget {
			delete(agent.Servers, m.server)
			maps.DeleteFunc(agent.Subscriptions, func(_ string, s schema.Subscription) bool { return s.Server == m.server })
		} else if ours {
			grant.Auth = nil
			agent.Servers[m.server] = grant
		}
	})
	for name, agent := range m.Base.Agents {
		if _, granted := agent.Servers[m.server]; granted && name != m.agent {
			return
		}
	}
	if server, ours := m.Config.Servers[m.server]; forget {
		delete(m.Config.Servers, m.server)
	} else if ours {
		server.Auth.Bearer = schema.Value{}
		m.Config.Servers[m.server] = server
	}
}
