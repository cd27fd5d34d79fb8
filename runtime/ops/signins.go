package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// SignInKind is the kind of a sign-in's condition, whose key is "agent/server".
const SignInKind = "sign-in"

// SignIns says how each OAuth sign-in of the applied config is doing, in
// order. It asks only the store, so it is right while serve is down too.
func SignIns(ctx context.Context, h *home.Home, st *store.Store, applied *schema.Config) ([]reconcile.Condition, error) {
	accounts := oauthAccounts(applied)
	if len(accounts) == 0 {
		return nil, nil
	}
	entries, err := signInEntries(ctx, h, st, applied)
	if err != nil {
		return nil, err
	}
	return signInConditions(ctx, h, st, applied, accounts, entries), nil
}

// signInEntries does not create a database just to find it empty.
func signInEntries(ctx context.Context, h *home.Home, st *store.Store, applied *schema.Config) ([]store.SignInEntry, error) {
	if !hasStore(h, applied) {
		return nil, nil
	}
	return st.SignInEntries(ctx)
}

func hasStore(h *home.Home, applied *schema.Config) bool {
	_, err := os.Stat(h.StatePath())
	return !errors.Is(err, fs.ErrNotExist) || applied.Store.Postgres != (schema.Value{})
}

func signInConditions(ctx context.Context, h *home.Home, st *store.Store, config *schema.Config, accounts []oauth.Account, entries []store.SignInEntry) []reconcile.Condition {
	stored := make(map[oauth.Account]bool, len(entries))
	for _, entry := range entries {
		stored[entry.Account] = true
	}
	conditions := make([]reconcile.Condition, len(accounts))
	for i, account := range accounts {
		server, _ := oauthServer(config, account)
		var result reconcile.Result
		if stored[account] {
			result = inspectSignIn(ctx, h, st, account, server)
		} else {
			result = signInResult(account, oauth.Inspect(nil, server, nil))
		}
		conditions[i] = reconcile.Condition{Kind: SignInKind, Key: account.String(), State: result.State, Reason: result.Reason, Fix: result.Fix}
	}
	return conditions
}

func inspectSignIn(ctx context.Context, h *home.Home, st *store.Store, account oauth.Account, server schema.Server) reconcile.Result {
	signIn, err := st.SignIn(ctx, account, nil)
	if err != nil {
		return reconcile.Result{State: reconcile.Stalled, Reason: fmt.Sprintf("cannot read the sign-in: %v", err)}
	}
	var secrets schema.SecretValues
	if server.URL.Secret != "" {
		if bundle, err := h.ReadBundle(account.Agent); err == nil { // the agent may not be applied yet
			secrets = bundle.Secrets
		}
	}
	return signInResult(account, oauth.Inspect(signIn, server, secrets))
}

func signInResult(account oauth.Account, status oauth.Status) reconcile.Result {
	switch {
	case status.NeedsLogin:
		return reconcile.Result{State: reconcile.NeedsLogin, Reason: status.Reason, Fix: account.LoginCommand()}
	case status.Retrying:
		return reconcile.Result{State: reconcile.Reconciling, Reason: status.Reason}
	}
	return reconcile.Result{State: reconcile.Ready, Reason: status.Reason}
}

func oauthAccounts(config *schema.Config) []oauth.Account {
	return slices.DeleteFunc(Grants(config), func(account oauth.Account) bool {
		_, declared := oauthServer(config, account)
		return !declared
	})
}

func oauthServer(config *schema.Config, account oauth.Account) (server schema.Server, declared bool) {
	server, granted := config.GrantedServer(account.Agent, account.Server)
	return server, granted && server.Auth.OAuth != nil
}
