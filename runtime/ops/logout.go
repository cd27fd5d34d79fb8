package ops

import (
	"context"
	"errors"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

// RevocationNote is what to tell whoever has had a sign-in deleted.
const RevocationNote = "Only the local credentials were deleted. To end the grant itself, revoke it at the provider."

// Logout deletes an account's tokens and client registration, whether or not it
// is declared, and reports whether there were any. Once it has returned, no
// process starts a request with those tokens.
func Logout(ctx context.Context, st *store.Store, audit home.Auditor, account oauth.Account, actor string) (bool, error) {
	had, err := deleteSignIn(ctx, st, audit, account, home.AuditRecord{Actor: actor, Reason: "logout"})
	if had {
		time.Sleep(oauth.Lease)
	}
	return had, err
}

// deleteSignIn takes the lock, so that a refresh under way cannot bring the sign-in back.
func deleteSignIn(ctx context.Context, st *store.Store, audit home.Auditor, account oauth.Account, why home.AuditRecord) (had bool, err error) {
	unlock, err := st.LockSignIn(ctx, account)
	if err != nil {
		return false, err
	}
	defer unlock()
	signIn, unreadable := st.SignIn(ctx, account, nil)
	if err := st.DeleteSignIn(ctx, account); err != nil {
		return false, err
	}
	if unreadable == nil && (signIn == nil || signIn.Tokens.Access == "" && !signIn.Client.Dynamic) {
		return false, nil
	}
	why.Agent, why.Server = account.Agent, account.Server
	disconnected, revocation := why, why
	disconnected.Event = auditDisconnected
	revocation.Event, revocation.Outcome = auditRevocation, "local_only_unknown_grant"
	return true, errors.Join(audit.Record(disconnected), audit.Record(revocation))
}
