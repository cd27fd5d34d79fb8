package oauth

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/text"
)

// Maintain refreshes the token if it is due. It returns the sign-in's status
// and how long it can be left alone, which is 0 if time changes nothing.
// If ctx ends during a refresh, it closes the Source.
func (s *Source) Maintain(ctx context.Context) (Status, time.Duration, error) {
	seen, err := s.read(ctx)
	if err != nil {
		return Status{}, 0, err
	}
	if s.wantsRenewal(seen.signIn, time.Now()) {
		select {
		case result := <-s.startRenewal(ctx, ""):
			err = result.Err
		case <-ctx.Done():
			err = errors.Join(ctx.Err(), s.Close())
		}
		if err != nil {
			return Status{}, 0, err
		}
	}
	signIn, now := s.seen.Load().signIn, time.Now()
	const shortest = 100 * time.Millisecond
	var rest time.Duration
	switch tokens := signIn.Tokens; {
	case s.wantsRenewal(signIn, now):
		rest = max(shortest, signIn.Outage.pause(now))
	case tokens.Expires.IsZero():
	case s.renewable(signIn):
		rest = max(shortest, tokens.refreshAt().Sub(now))
	case tokens.live(now):
		rest = tokens.Expires.Sub(now)
	}
	return inspect(signIn, s.binding, s.settings.Grant), rest, nil
}

// renewable reports whether a new token can be had without a person.
func (s *Source) renewable(signIn *SignIn) bool {
	return s.settings.Grant == schema.GrantClient || signIn.Binding == s.binding && signIn.Tokens.Refresh != ""
}

func (s *Source) wantsRenewal(signIn *SignIn, now time.Time) bool {
	return s.renewable(signIn) &&
		(signIn.Binding != s.binding || signIn.Tokens.Access == "" || signIn.Outage.Failures > 0 || signIn.Tokens.due(now))
}

// startRenewal gets a new token if, once the lock is held, the stored one is
// still due or is still the refused one. It runs on even if ctx ends, since the
// provider may already have spent the refresh token.
func (s *Source) startRenewal(ctx context.Context, refused string) <-chan singleflight.Result {
	return s.renewals.DoChan(refused, func() (any, error) {
		s.renewing.RLock()
		defer s.renewing.RUnlock()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*requestTimeout)
		defer cancel()
		return nil, s.locked(ctx, func(signIn *SignIn) error {
			if !s.mustRenew(signIn, refused) {
				return nil
			} else if s.stopped.Load() {
				return errors.New("the connection is closed, so its token is not refreshed")
			}
			// A store that cannot be written must show itself before the refresh token is spent.
			announced := *signIn
			announced.Spending = signIn.Tokens.Refresh != ""
			if err := s.save(ctx, announced); err != nil {
				return err
			}
			detached := context.WithoutCancel(ctx) // from the time spent waiting for the lock
			s.renew(detached, signIn)
			return s.insistOnSaving(detached, *signIn, announced.Tokens.Refresh)
		})
	})
}

func (s *Source) mustRenew(signIn *SignIn, refused string) bool {
	now := time.Now()
	if signIn.Binding == s.binding && signIn.Outage.pause(now) > 0 {
		return false
	}
	stillRefused := refused != "" && refused == signIn.Tokens.Access && s.renewable(signIn)
	return s.wantsRenewal(signIn, now) || stillRefused && signIn.spendAllowance(now)
}

// insistOnSaving tries for as long as the Source is open, as a rotated refresh token exists nowhere else.
func (s *Source) insistOnSaving(ctx context.Context, signIn SignIn, spent string) error {
	const patience, step = 30 * time.Second, 200 * time.Millisecond
	for start := time.Now(); ; time.Sleep(step) {
		if err := s.saveRenewal(ctx, signIn, spent); err == nil || s.stopped.Load() && time.Since(start) >= patience {
			return err
		}
	}
}

// saveRenewal does not undo a logout or a login that came while the lock was lost.
func (s *Source) saveRenewal(ctx context.Context, signIn SignIn, spent string) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	seen, err := s.read(ctx)
	if err != nil {
		return err
	}
	if stored := seen.signIn; stored.Revision == "" || stored.Tokens.Refresh != spent && stored.Ended == "" {
		return nil
	}
	return s.save(ctx, signIn)
}

// spendAllowance is the breaker for a server that refuses every token: 401s
// buy a few refreshes at once, and then one every ten seconds, across all
// processes. Allowance is the time at which the whole of it is back.
func (signIn *SignIn) spendAllowance(now time.Time) bool {
	const burst, every = 5, 10 * time.Second
	owed := max(0, signIn.Allowance.Sub(now))
	if owed > burst*every+clockSkew { // the clock was set back
		owed = 0
	}
	if owed > (burst-1)*every {
		return false
	}
	signIn.Allowance = now.Add(owed + every).UTC()
	return true
}

// renew asks the provider once, and writes what came of it into signIn.
func (s *Source) renew(ctx context.Context, signIn *SignIn) {
	var tokens Tokens
	var err error
	if s.settings.Grant == schema.GrantClient {
		tokens, err = s.renewAsClient(ctx, signIn)
	} else {
		tokens, err = s.refresh(ctx, signIn)
	}
	refusal, refused := errors.AsType[*providerError](err)
	switch {
	case err == nil:
		signIn.Tokens, signIn.Outage = tokens, Outage{}
	case refused && s.settings.Grant != schema.GrantClient && refusal.endsSignIn(signIn.Client):
		signIn.Tokens, signIn.Outage, signIn.Ended = Tokens{}, Outage{}, err.Error()
	default:
		s.Log.Warn("cannot get a new token; will try again", "error", err)
		signIn.Outage = Outage{Reason: text.Line(err.Error()), Failures: signIn.Outage.Failures + 1, Last: time.Now().UTC()}
	}
}

// refresh returns the old refresh token if the provider sends no new one.
func (s *Source) refresh(ctx context.Context, signIn *SignIn) (Tokens, error) {
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {signIn.Tokens.Refresh}}
	if s.settings.RepeatScopes {
		setIfAny(form, "scope", strings.Join(signIn.Scopes, " "))
	}
	return s.requestTokens(ctx, signIn.Terms, form)
}

// renewAsClient discovers the provider first if need be: client credentials need no login.
func (s *Source) renewAsClient(ctx context.Context, signIn *SignIn) (Tokens, error) {
	if signIn.Binding != s.binding || signIn.Endpoints.Token == "" {
		terms, _, err := s.negotiate(ctx, signIn, "")
		if signIn.Binding != s.binding {
			// The issuer and client stay, so that the next try is held to them too.
			*signIn = SignIn{Terms: Terms{Binding: s.binding, Issuer: signIn.Issuer, Client: signIn.Client}}
		}
		if err != nil {
			return Tokens{}, err
		}
		signIn.Terms = terms
	}
	return s.requestAsClient(ctx, signIn.Terms)
}

func (s *Source) requestAsClient(ctx context.Context, terms Terms) (Tokens, error) {
	form := url.Values{"grant_type": {"client_credentials"}}
	setIfAny(form, "scope", strings.Join(terms.Scopes, " "))
	return s.requestTokens(ctx, terms, form)
}
