package ops

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/reconcile"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

const (
	// signInGrace is how long a sign-in outlives its declaration, so that undoing a slip costs no login.
	signInGrace  = 24 * time.Hour
	signInTick   = time.Second
	claimRecheck = 5 * time.Second
)

// A SignInKeeper refreshes tokens ahead of time, and deletes the sign-ins that
// have not been declared for a day.
type SignInKeeper struct {
	opener *bridge.Opener
	store  *store.Store
	loop   *reconcile.Loop

	mu      sync.Mutex
	applied *home.Applied
	sources map[oauth.Account]keptSource
	alarms  map[oauth.Account]time.Time // on the wall clock, as timers stand still while the machine sleeps
}

// A keptSource spares each pass a new HTTP client.
type keptSource struct {
	*oauth.Source
	definition *bridge.Definition
}

// NewSignInKeeper returns a keeper that needs a Declare before it is Run.
func NewSignInKeeper(opener *bridge.Opener, st *store.Store) *SignInKeeper {
	k := &SignInKeeper{opener: opener, store: st, sources: map[oauth.Account]keptSource{}, alarms: map[oauth.Account]time.Time{}}
	k.loop = reconcile.New(reconcile.Options{Kind: SignInKind, Reconcile: k.reconcile, Ledger: st, Log: opener.Log, MaxBackoff: time.Minute})
	return k
}

// Declare puts a config in force.
func (k *SignInKeeper) Declare(applied *home.Applied) {
	k.mu.Lock()
	k.applied = applied
	k.mu.Unlock()
	var keys []string
	for _, account := range oauthAccounts(&applied.Config) {
		keys = append(keys, account.String())
	}
	k.loop.Declare(applied.Revision, keys)
}

// Run keeps the sign-ins until ctx ends.
func (k *SignInKeeper) Run(ctx context.Context) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() {
		var known map[oauth.Account]store.SignInEntry
		for tick := time.Tick(signInTick); ctx.Err() == nil; {
			known = k.enqueueChanged(ctx, known)
			k.enqueueDue()
			select {
			case <-ctx.Done():
			case <-tick:
			}
		}
	})
	return k.loop.Run(ctx)
}

// enqueueChanged notices the logins, logouts and refreshes of other processes.
func (k *SignInKeeper) enqueueChanged(ctx context.Context, known map[oauth.Account]store.SignInEntry) map[oauth.Account]store.SignInEntry {
	entries, err := k.store.SignInEntries(ctx)
	if err != nil {
		return known // each pass reports the store's state for itself
	}
	current := make(map[oauth.Account]store.SignInEntry, len(entries))
	for _, entry := range entries {
		if current[entry.Account] = entry; known[entry.Account] != entry {
			k.loop.Enqueue(entry.String())
		}
		delete(known, entry.Account)
	}
	for deleted := range known {
		k.loop.Enqueue(deleted.String())
	}
	return current
}

func (k *SignInKeeper) enqueueDue() {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	for account, alarm := range k.alarms {
		if !now.Before(alarm) {
			delete(k.alarms, account)
			k.loop.Enqueue(account.String())
		}
	}
}

func (k *SignInKeeper) setAlarm(account oauth.Account, at time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.alarms[account] = at.Round(0)
}

func (k *SignInKeeper) reconcile(ctx context.Context, key string) (reconcile.Result, error) {
	var account oauth.Account
	account.Agent, account.Server, _ = strings.Cut(key, "/")
	k.mu.Lock()
	_, declared := oauthServer(&k.applied.Config, account)
	ours := k.applied.Runs(account.Agent) // other hosts may share the store
	if !declared {
		delete(k.sources, account)
	}
	k.mu.Unlock()
	if !declared && !ours {
		return reconcile.Result{}, nil
	}
	if !declared {
		if claimed, err := signInClaimed(ctx, k.opener.Home, k.store, account); claimed || err != nil {
			return reconcile.Result{After: claimRecheck}, err
		}
	}
	entry, err := k.store.SignInEntry(ctx, account)
	switch stored := !errors.Is(err, store.ErrNotFound); {
	case stored && err != nil:
		return reconcile.Result{}, err
	case !declared && stored:
		return reconcile.Result{Gone: true}, k.retire(ctx, entry)
	case !declared:
		return reconcile.Result{Gone: true}, nil
	case !entry.Removed.IsZero():
		if err := k.store.SetSignInRemoved(ctx, account, time.Time{}); err != nil {
			return reconcile.Result{}, err
		}
	}
	return k.maintain(ctx, account)
}

func (k *SignInKeeper) maintain(ctx context.Context, account oauth.Account) (reconcile.Result, error) {
	source, err := k.source(account)
	if err != nil {
		return reconcile.Result{}, err
	}
	status, rest, err := source.Maintain(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	result := signInResult(account, status)
	if result.After = rest; rest > 0 {
		k.setAlarm(account, time.Now().Add(rest))
	}
	return result, nil
}

func (k *SignInKeeper) source(account oauth.Account) (*oauth.Source, error) {
	definition, err := k.opener.Define(account.Agent, account.Server)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	kept := k.sources[account]
	k.mu.Unlock()
	if reflect.DeepEqual(kept.definition, definition) {
		return kept.Source, nil
	}
	source, err := k.opener.TokenSource(*definition)
	if err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.sources[account] = keptSource{source, definition}
	return source, nil
}

// retire deletes a sign-in once its grace is over. Its agent lost access with the apply.
func (k *SignInKeeper) retire(ctx context.Context, entry store.SignInEntry) error {
	if entry.Removed.IsZero() || time.Until(entry.Removed) > time.Hour { // or the clock was set back
		return k.store.SetSignInRemoved(ctx, entry.Account, time.Now())
	}
	if end := entry.Removed.Add(signInGrace); time.Now().Before(end) {
		k.setAlarm(entry.Account, end)
		return nil
	}
	had, err := deleteSignIn(ctx, k.store, k.opener.Audit, entry.Account, home.AuditRecord{Reason: "removed"})
	if had {
		k.opener.Log.Info("deleted a sign-in that is no longer declared; revoke its grant at the provider", "name", entry.Account)
	}
	return err
}
