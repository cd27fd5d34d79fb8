package oauth

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"duduclaw.dev/duduclaw/schema"
)

// Maintain refreshes the token if it is due. It returns the sign-in's status
// and how long it can be left alone, which is 0 if it will never be due.
func (s *Source) Maintain(ctx context.Context) (Status, time.Duration, error) {
	seen, err := s.read(ctx)
	if err != nil {
		return Status{}, 0, err
	}
	if s.wantsRenewal(seen.signIn, time.Now()) {
		if result := <-s.startRenewal(ctx, ""); result.Err != nil {
			return Status{}, 0, result.Err
		}
	}
	signIn, now := s.seen.Load().signIn, time.Now()
	var rest time.Duration
	if s.wantsRenewal(signIn, now) || s.renewable(signIn) && !signIn.Tokens.Expires.IsZero() {
		const shortest = 100 * time.Millisecond
		rest = max(shortest, signIn.Outage.pause(now), signIn.Tokens.refreshAt().Sub(now))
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
		return nil, s.update(ctx, func(signIn *SignIn) bool {
			now, bound := time.Now(), signIn.Binding == s.binding
			if bound && signIn.Outage.pause(now) > 0 {
				return false
			}
			stillRefused := refused != "" && refused == signIn.Tokens.Access && s.renewable(signIn)
			if !s.wantsRenewal(signIn, now) && (!stillRefused || !signIn.spendAllowance(now)) {
				return false
			}
			// Having waited for the lock must not cut short a request that spends the refresh token.
			s.renew(context.WithoutCancel(ctx), signIn)
			return true
		})
	})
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
		signIn.Outage = Outage{Reason: err.Error(), Failures: signIn.Outage.Failures + 1, Last: time.Now().UTC()}
	}
}

// refresh keeps the old refresh token when the provider sends no new one, as requestTokens does.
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
