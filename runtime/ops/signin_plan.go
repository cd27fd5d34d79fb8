package ops

import (
	"context"
	"fmt"
	"slices"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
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
	undeclared, err := undeclaredSignIns(ctx, h, st, entries, p)
	for _, entry := range undeclared {
		line := entry.String() + ": no longer declared, so apply deletes its local credentials"
		if inGrace(entry, p) {
			line = fmt.Sprintf(`%s: removed earlier, and its tokens are kept for a day; "duduclaw logout %s %s" deletes them now`, entry.Account, entry.Agent, entry.Server)
		}
		section.Lines = append(section.Lines, line)
	}
	return section, err
}

// ForgetSignIns deletes the sign-ins that an applied plan has removed, and
// returns those that held credentials. It is for an apply that a person asked
// for: what the watcher removed is kept for a day, whatever is applied meanwhile.
func ForgetSignIns(ctx context.Context, h *home.Home, st *store.Store, audit home.Auditor, p *plan.Plan) (forgotten []oauth.Account, err error) {
	entries, err := signInEntries(ctx, h, st, &p.Previous().Config)
	if err != nil {
		if slices.Equal(oauthAccounts(&p.Previous().Config), oauthAccounts(p.Config())) {
			return nil, nil // this apply removed none, so it does not depend on the store
		}
		return nil, fmt.Errorf("cannot look for sign-ins to delete: %w", err)
	}
	undeclared, err := undeclaredSignIns(ctx, h, st, entries, p)
	if err != nil {
		return nil, err
	}
	for _, entry := range undeclared {
		var had bool
		if !inGrace(entry, p) {
			had, err = deleteSignIn(ctx, st, audit, entry.Account, home.AuditRecord{Reason: "removed"})
		} else if entry.Removed.IsZero() {
			err = st.SetSignInRemoved(ctx, entry.Account, time.Now()) // serve stopped before it could
		}
		if had {
			forgotten = append(forgotten, entry.Account)
		}
		if err != nil {
			return forgotten, fmt.Errorf("cannot delete the sign-in of %s: %w", entry.Account, err)
		}
	}
	return forgotten, nil
}

// inGrace reports whether an undeclared sign-in was removed before this plan, and less than a day ago.
func inGrace(entry store.SignInEntry, p *plan.Plan) bool {
	_, removedNow := oauthServer(&p.Previous().Config, entry.Account)
	return !removedNow && (entry.Removed.IsZero() || time.Since(entry.Removed) < signInGrace)
}

// undeclaredSignIns leaves out the agents of other hosts, which may share the store, and what another replica still declares.
func undeclaredSignIns(ctx context.Context, h *home.Home, st *store.Store, entries []store.SignInEntry, p *plan.Plan) (undeclared []store.SignInEntry, err error) {
	for _, entry := range entries {
		if _, declared := oauthServer(p.Config(), entry.Account); declared || !p.Runs(entry.Agent) {
			continue
		}
		if claimed, err := signInClaimed(ctx, h, st, entry.Account); err != nil {
			return nil, fmt.Errorf("cannot tell whether another replica declares the sign-in of %s: %w", entry.Account, err)
		} else if !claimed {
			undeclared = append(undeclared, entry)
		}
	}
	return undeclared, nil
}

// SignInClaims names a config's sign-ins for the roll of replicas.
func SignInClaims(config *schema.Config) (claims []string) {
	for _, account := range oauthAccounts(config) {
		claims = append(claims, signInClaim(account))
	}
	return claims
}

func signInClaim(account oauth.Account) string { return SignInKind + "/" + account.String() }

// signInClaimed reports whether another running replica declares a sign-in.
func signInClaimed(ctx context.Context, h *home.Home, st *store.Store, account oauth.Account) (bool, error) {
	// Far longer than a replica's beat, as all of them seem silent just after an outage of the store.
	const silence = 10 * time.Minute
	if !st.Shared() {
		return false, nil
	}
	me, err := ReplicaID(h)
	if err != nil {
		return false, err
	}
	return st.Claimed(ctx, signInClaim(account), me, time.Now().Add(-silence))
}
