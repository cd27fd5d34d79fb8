package ops

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/schema"
)

// declaredOnly is the state of a grant that has no sign-in to look at.
const declaredOnly reconcile.State = "Declared"

// A Connection is an agent's grant of a server, with no secret and no URL path.
type Connection struct {
	Agent        string          `json:"agent_id"`
	Name         string          `json:"name"`
	Remote       bool            `json:"-"`
	Runs         string          `json:"-"`             // the program, if it is not remote
	Host         string          `json:"host,omitzero"` // empty if a secret holds it
	Auth         string          `json:"auth"`
	HeaderNames  []string        `json:"header_names"`
	ServerStream *bool           `json:"server_stream,omitzero"`
	State        reconcile.State `json:"state"`
	Reason       string          `json:"reason,omitzero"`
	Fix          string          `json:"fix,omitzero"`
}

// Grants lists which agent has which server, in order.
func Grants(config *schema.Config) (accounts []oauth.Account) {
	for _, agent := range slices.Sorted(maps.Keys(config.Agents)) {
		for _, server := range slices.Sorted(maps.Keys(config.Agents[agent].Servers)) {
			accounts = append(accounts, oauth.Account{Agent: agent, Server: server})
		}
	}
	return accounts
}

// Connections says how some of the applied grants stand. It contacts no server.
func (a Admin) Connections(ctx context.Context, accounts []oauth.Account) []Connection {
	stalled := map[string]string{}
	for _, stall := range a.Applied.Stalled {
		for _, key := range stall.Servers {
			stalled[key] = "secret " + stall.Secret + " has no value: " + stall.Reason
		}
	}
	connections := make([]Connection, len(accounts))
	for i, account := range accounts {
		server, _ := a.Applied.Config.GrantedServer(account.Agent, account.Server)
		result := reconcile.Result{State: declaredOnly}
		if reason := stalled[account.String()]; reason != "" {
			result = reconcile.Result{State: reconcile.Stalled, Reason: reason}
		} else if server.Auth.OAuth != nil {
			result = inspectSignIn(ctx, a.Opener.Home, a.Store, account, server)
		}
		connections[i] = Connection{
			Agent: account.Agent, Name: account.Server, Remote: server.IsRemote(), Runs: server.Command, Auth: authName(server.Auth),
			HeaderNames: slices.Sorted(maps.Keys(server.Headers)), ServerStream: server.ServerStream, State: result.State, Reason: result.Reason, Fix: result.Fix,
		}
		if address, err := url.Parse(server.URL.Text + server.URL.Format); err == nil {
			connections[i].Host = address.Host
		}
	}
	return connections
}
