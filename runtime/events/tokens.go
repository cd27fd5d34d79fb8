package events

import (
	"context"
	"fmt"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/bridge/redact"
)

// redactor is the agent's, and knows its stored sign-ins too: any replica or
// bridge may have got a token, and a server may quote it in an event.
func (m *Manager) redactor(ctx context.Context, agent string) (*redact.Redactor, error) {
	config := &m.applied.Load().Config
	for name := range config.Agents[agent].Servers {
		if server, _ := config.GrantedServer(agent, name); server.Auth.OAuth != nil {
			if err := m.concealSignIn(ctx, oauth.Account{Agent: agent, Server: name}); err != nil {
				return nil, fmt.Errorf("cannot read the sign-in to %s: %w", name, err)
			}
		}
	}
	return m.Opener.Redactor(agent)
}

func (m *Manager) concealSignIn(ctx context.Context, account oauth.Account) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	last, _ := m.signIns.Load(account)
	known, _ := last.(*oauth.SignIn)
	signIn, err := m.Store.SignIn(ctx, account, known)
	if signIn == nil || signIn == known {
		return err
	}
	for kind, token := range map[string]string{"access": signIn.Tokens.Access, "refresh": signIn.Tokens.Refresh, "client": signIn.Client.Secret} {
		m.Opener.Conceal(account.Agent, account.Server+"/"+kind, token)
	}
	m.signIns.Store(account, signIn)
	return nil
}
