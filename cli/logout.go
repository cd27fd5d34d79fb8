package cli

import (
	"log/slog"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
)

func (a *app) logoutCommand() *cli.Command {
	return &cli.Command{
		Name:      "logout",
		Usage:     "delete an agent's tokens for a remote server",
		ArgsUsage: "AGENT SERVER",
		Description: `Deletes the tokens and the client registration on this side. Running clients lose access at once.
The grant lives on at the provider until you revoke it there.

   duduclaw logout nova tracker`,
		Before: operatorOnly,
		Action: a.logout,
	}
}

func (a *app) logout(c *cli.Context) error {
	opener, st, err := a.openerAndStore(a.warningLog())
	if err != nil {
		return err
	}
	account := accountArgs(c)
	// The sign-in of a removed server can be deleted too, so this matters only if there is none.
	definition, undefined := opener.Define(account.Agent, account.Server)
	switch had, err := ops.Logout(c.Context, st, opener.Audit, account, loginName()); {
	case err != nil:
		return err
	case had:
		a.saySignedOut(account)
	case undefined != nil:
		return undefined
	case definition.Server.Auth.OAuth == nil:
		a.say("%s does not use OAuth, so nothing was stored. To take access away, remove the grant from %s and apply.", account.Server, account.Agent)
	default:
		a.say("%s is not signed in to %s.", account.Agent, account.Server)
	}
	return nil
}

func (a *app) saySignedOut(account oauth.Account) {
	a.say("Signed %s out of %s. %s", account.Agent, account.Server, ops.RevocationNote)
}

// openerAndStore is what it takes to look after sign-ins.
func (a *app) openerAndStore(log *slog.Logger) (*bridge.Opener, *store.Store, error) {
	opener, err := a.opener(log)
	if err != nil {
		return nil, nil, err
	}
	st, err := a.store()
	return opener, st, err
}
