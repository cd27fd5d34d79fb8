package ops

import (
	"context"
	"fmt"
	"slices"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

// ReportSignIns is a plan's section on how each sign-in would stand after the apply.
func ReportSignIns(ctx context.Context, h *home.Home, st *store.Store, p *plan.Plan) (plan.Section, error) {
	section := plan.Section{Title: "Sign-ins"}
	accounts := oauthAccounts(p.Config())
	if len(accounts) == 0 && len(oauthAccounts(&p.Previous().Config)) == 0 {
		return section, nil
	}
	entries, err := signInEntries(ctx, h, st, &p.Previous().Config)
	if err != nil {
		return section, fmt.Errorf("cannot read the sign-ins: %w", err)
	}
	for _, condition := range signInConditions(ctx, h, st, p.Config(), accounts, entries) {
		line := condition.Key + ": " + condition.Reason
		if condition.State == reconcile.NeedsLogin {
			line += fmt.Sprintf("; run %q", condition.Fix)
		}
		section.Lines = append(section.Lines, line)
	}
	for _, account := range undeclaredSignIns(entries, p) {
		section.Lines = append(section.Lines, account.String()+": no longer declared, so apply deletes its local credentials")
	}
	return section, nil
}

// ForgetSignIns deletes the sign-ins that an applied plan no longer declares,
// and returns those that held credentials. It is for an apply that a person
// asked for: after one by the watcher, the SignInKeeper waits a day.
func ForgetSignIns(ctx context.Context, h *home.Home, st *store.Store, audit home.Auditor, p *plan.Plan) (forgotten []oauth.Account, err error) {
	entries, err := signInEntries(ctx, h, st, &p.Previous().Config)
	if err != nil {
		if slices.Equal(oauthAccounts(&p.Previous().Config), oauthAccounts(p.Config())) {
			return nil, nil // this apply removed none, so it does not depend on the store
		}
		return nil, fmt.Errorf("cannot look for sign-ins to delete: %w", err)
	}
	for _, account := range undeclaredSignIns(entries, p) {
		had, err := deleteSignIn(ctx, st, audit, account, home.AuditRecord{Reason: "removed"})
		if had {
			forgotten = append(forgotten, account)
		}
		if err != nil {
			return forgotten, fmt.Errorf("cannot delete the sign-in of %s: %w", account, err)
		}
	}
	return forgotten, nil
}

// undeclaredSignIns leaves out the agents of other hosts, which may share the store.
func undeclaredSignIns(entries []store.SignInEntry, p *plan.Plan) (accounts []oauth.Account) {
	for _, entry := range entries {
		if _, declared := oauthServer(p.Config(), entry.Account); !declared && p.Runs(entry.Agent) {
			accounts = append(accounts, entry.Account)
		}
	}
	return accounts
}
