package oauth

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
)

// Lease is how long a Source goes on using a token without looking at the
// store. Whoever deletes a sign-in and then waits this long knows that no new
// request carries its token.
const Lease = 100 * time.Millisecond

// Options say whose sign-in a Source looks after.
type Options struct {
	Account Account
	Server  schema.Server // with Auth.OAuth set
	Secrets schema.SecretValues
	HTTP    *http.Client // the server's guarded client
	Store   Store
	Log     *slog.Logger
	// OnToken, if set, is told of each access token before it is first handed out.
	OnToken func(token string)
}

// A Source is one account's sign-in, as one process sees it. It is safe for concurrent use.
type Source struct {
	Options
	settings *schema.OAuth
	url      *url.URL
	rules    reach.Rules
	binding  Binding

	seen     atomic.Pointer[sighting]
	noting   sync.Mutex // orders the writers of seen
	renewals singleflight.Group
	renewing sync.RWMutex // read-locked by each renewal
	stopped  atomic.Bool
}

// A sighting is what the store held when it was last read.
type sighting struct {
	signIn *SignIn // never nil
	token  string  // empty unless it is bound to this declaration
	at     time.Time
}

// NewSource returns a Source. It touches neither the store nor the network.
func NewSource(options Options) (*Source, error) {
	address, err := options.Secrets.Resolve(options.Server.URL)
	if err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	s := &Source{Options: options, settings: options.Server.Auth.OAuth, binding: bind(options.Server, options.Secrets)}
	s.seen.Store(&sighting{signIn: &SignIn{}})
	s.url, s.rules, err = reach.Declare(address, options.Server.AllowNetworks)
	return s, err
}

// Stop lets no further refresh begin: a process that is ending may be killed
// before it has saved a rotated refresh token.
func (s *Source) Stop() { s.stopped.Store(true) }

// Close is Stop, and waits for a refresh that is under way.
func (s *Source) Close() error {
	s.Stop()
	s.renewing.Lock()
	defer s.renewing.Unlock()
	return nil
}

// Token returns the access token for the next request. It is empty if nobody
// has signed in, as the server may not ask for it.
func (s *Source) Token(ctx context.Context) (string, error) {
	seen, now := s.seen.Load(), time.Now()
	if seen.token == "" || now.Sub(seen.at) >= Lease {
		var err error
		if seen, err = s.look(ctx); err != nil {
			return "", err
		}
	}
	if !s.wantsRenewal(seen.signIn, now) {
		return s.usable(seen)
	}
	if seen.signIn.Binding == s.binding && seen.signIn.Outage.pause(now) > 0 {
		return s.usable(seen)
	}

	// A token that still works is better than a long wait for the next.
	var impatient <-chan time.Time
	if tokens := seen.signIn.Tokens; seen.token != "" && tokens.live(now) {
		const patience = 2 * time.Second
		impatient = time.After(min(patience, tokens.Expires.Sub(now)/2))
	}
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case <-impatient:
		return seen.token, nil
	case result := <-s.startRenewal(ctx, ""):
		if seen = s.seen.Load(); result.Err != nil && (seen.token == "" || !seen.signIn.Tokens.live(time.Now())) {
			return "", result.Err
		}
		return s.usable(seen)
	}
}

// usable is the token to send, or the reason why it is no use to send any.
func (s *Source) usable(seen *sighting) (string, error) {
	switch signIn := seen.signIn; {
	case signIn.Binding != s.binding:
		return "", nil
	case signIn.Ended != "":
		return "", &loginError{s.Account, signIn.Ended}
	case signIn.Outage.Failures > 0 && !signIn.Tokens.live(time.Now()):
		return "", s.outageError(signIn.Outage)
	}
	return seen.token, nil
}

func (s *Source) outageError(outage Outage) error {
	return fmt.Errorf("cannot get a token for %s just now, and will try again: %s", s.Account.Server, outage.Reason)
}

// look is read, except that a live token outlasts a store that cannot be read.
func (s *Source) look(ctx context.Context) (*sighting, error) {
	last := s.seen.Load()
	if last.token == "" || !last.signIn.Tokens.live(time.Now()) {
		return s.read(ctx)
	}
	const patience = 2 * time.Second
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	seen, err := s.read(bounded)
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("using the last token", "error", err)
		return s.note(last.signIn, time.Now()), nil
	}
	return seen, err
}

func (s *Source) read(ctx context.Context) (*sighting, error) {
	start := time.Now()
	signIn, err := s.Store.SignIn(ctx, s.Account, s.seen.Load().signIn)
	if err != nil {
		return nil, fmt.Errorf("cannot read the sign-in of %s: %w", s.Account, err)
	}
	return s.note(cmp.Or(signIn, &SignIn{}), start), nil
}

// note records what the store held at some time, unless something later is known.
func (s *Source) note(signIn *SignIn, at time.Time) *sighting {
	seen := &sighting{signIn: signIn, at: at}
	if signIn.Binding == s.binding {
		seen.token = signIn.Tokens.Access
	}
	s.noting.Lock()
	defer s.noting.Unlock()
	last := s.seen.Load()
	if s.OnToken != nil && seen.token != "" && seen.token != last.token {
		s.OnToken(seen.token)
	}
	if !at.Before(last.at) {
		s.seen.Store(seen)
	}
	return seen
}

// locked hands work a copy of the sign-in as it is once the lock is held.
func (s *Source) locked(ctx context.Context, work func(*SignIn) error) error {
	unlock, err := s.Store.LockSignIn(ctx, s.Account)
	if err != nil {
		return fmt.Errorf("cannot lock the sign-in of %s: %w", s.Account, err)
	}
	defer unlock()
	seen, err := s.read(ctx)
	// Whoever was refreshing has either died, or lost the lock with its
	// connection to the store and will save the new tokens when it has them.
	const grace, step = requestTimeout + 5*time.Second, 100 * time.Millisecond
	for start := time.Now(); err == nil && seen.signIn.Spending && s.Store.Shared() && time.Since(start) < grace; {
		time.Sleep(step)
		seen, err = s.read(ctx)
	}
	if err != nil {
		return err
	}
	signIn := *seen.signIn
	signIn.Spending = false
	return work(&signIn)
}

// update saves what change makes of the sign-in, if it reports true.
func (s *Source) update(ctx context.Context, change func(*SignIn) bool) error {
	return s.locked(ctx, func(signIn *SignIn) error {
		if !change(signIn) {
			return nil
		}
		return s.save(ctx, *signIn)
	})
}

// save is the only way by which a new token comes into use.
func (s *Source) save(ctx context.Context, signIn SignIn) error {
	if err := s.Store.SaveSignIn(ctx, s.Account, &signIn); err != nil {
		return fmt.Errorf("cannot save the sign-in of %s: %w", s.Account, err)
	}
	s.note(&signIn, time.Now())
	return nil
}
