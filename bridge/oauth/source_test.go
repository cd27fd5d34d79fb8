package oauth

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/schema"
)

// shiftClock makes the stored times look as they would after the wall clock jumped.
func (f *fixture) shiftClock(by time.Duration) {
	f.store.edit(func(s *SignIn) {
		for _, moment := range []*time.Time{&s.Tokens.Issued, &s.Tokens.Expires, &s.Outage.Last, &s.Allowance} {
			if !moment.IsZero() {
				*moment = moment.Add(-by)
			}
		}
	})
}

func TestLoginAndLogoutReachARunningSource(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	running := f.source()
	var told []string
	running.OnToken = func(token string) { told = append(told, token) }
	f.fails(f.call(running), `run "duduclaw login nova tracker"`)
	f.count("/authorize", 0)
	f.login()
	f.ok(f.call(running))
	f.ok(f.call(running))
	same(t, "tokens told", strings.Join(told, " "), f.store.signIn.Tokens.Access)

	f.store.signIn = nil
	time.Sleep(Lease)
	same(t, "needs login", errors.Is(f.call(running), ErrNeedsLogin), true)
}

func TestGoodTokenCostsOneReadPerLease(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	source, before, start := f.source(), f.store.reads, time.Now()
	for range 1000 {
		_, err := source.Token(t.Context())
		f.ok(err)
	}
	if reads, leases := f.store.reads-before, int(time.Since(start)/Lease)+1; reads > leases {
		t.Fatalf("%d reads in %d leases", reads, leases)
	}
}

func TestTokenIsBoundToItsDeclaration(t *testing.T) {
	for name, edit := range map[string]func(*fixture, *schema.OAuth){
		"url":      func(f *fixture, _ *schema.OAuth) { f.secrets["url"] += "?workspace=2" },
		"issuer":   func(f *fixture, o *schema.OAuth) { o.Issuer = f.Issuer },
		"client":   func(_ *fixture, o *schema.OAuth) { o.ClientID = "other" },
		"resource": func(_ *fixture, o *schema.OAuth) { o.Resource = "api://other" },
		"scopes":   func(_ *fixture, o *schema.OAuth) { o.Scopes = []string{"less"} },
		"audience": func(_ *fixture, o *schema.OAuth) { o.AuthorizeParams = map[string]string{"audience": "other"} },
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, schema.OAuth{}, oauthtest.Options{})
			f.secrets["url"], f.server.URL = f.URL, schema.Value{Secret: "url"}
			f.login()
			edit(f, f.server.Auth.OAuth)
			f.fails(f.call(f.source()), "have changed", "duduclaw login")
			same(t, "sent", f.last("/mcp").Header.Get("Authorization"), "Bearer")
			same(t, "needs login", f.status().NeedsLogin, true)

			f.secrets["url"], f.server.Auth.OAuth = f.URL, &schema.OAuth{}
			f.ok(f.call(f.source())) // undoing the edit costs no login
		})
	}
}

func TestRefreshIsDueAtTheMarginOrHalfTheLifetime(t *testing.T) {
	issued := time.Now()
	for lifetime, want := range map[time.Duration]time.Duration{time.Hour: 59 * time.Minute, 30 * time.Second: 15 * time.Second} {
		tokens := Tokens{Issued: issued, Expires: issued.Add(lifetime)}
		same(t, "due just before", tokens.due(issued.Add(want-time.Millisecond)), false)
		same(t, "due", tokens.due(issued.Add(want)), true)
	}
	same(t, "due with no expiry", Tokens{Issued: issued}.due(issued.AddDate(1, 0, 0)), false)
}

func TestManyProcessesSpendARefreshTokenOnce(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	for round, expire := range []func(){f.Expire, func() { f.shiftClock(2 * time.Hour) }} {
		expire()
		var calls sync.WaitGroup
		for range 8 {
			source := f.source()
			for range 4 {
				calls.Go(func() {
					if err := f.call(source); err != nil {
						t.Error(err)
					}
				})
			}
		}
		calls.Wait()
		f.count("/token", 2+round)
	}
}

func TestRefreshOutlivesTheCallThatCausedIt(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	f.shiftClock(2 * time.Hour)
	ctx, cancel := context.WithCancel(t.Context())
	abandoned := make(chan struct{})
	f.Override("/token", func(w http.ResponseWriter, r *http.Request) {
		cancel()
		<-abandoned
		f.Token(w, r)
	})
	source, spent := f.source(), f.store.signIn.Tokens.Refresh
	_, err := source.Token(ctx)
	same(t, "error", err, context.Canceled)
	close(abandoned)
	f.ok(source.Close())
	same(t, "rotated token saved", f.store.signIn.Tokens.Refresh != spent, true)
}

// Whoever closes a Source is about to exit, and could not save what came of a refresh.
func TestNoRefreshBeginsOnceTheSourceIsClosing(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	f.shiftClock(2 * time.Hour)
	source := f.source()
	f.ok(source.Close())
	_, err := source.Token(t.Context())
	f.fails(err, "closed")
	f.count("/token", 1)
}

func TestRotatedTokenIsSavedBeforeUseDespiteAStoreThatFalters(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	f.shiftClock(2 * time.Hour)
	f.Override("/token", func(w http.ResponseWriter, r *http.Request) {
		f.store.fail(errors.New("disk full"))
		time.AfterFunc(100*time.Millisecond, func() { f.store.fail(nil) })
		f.Token(w, r)
	})
	token, err := f.source().Token(t.Context())
	f.ok(err)
	f.count("/token", 2)
	same(t, "token", token, f.store.signIn.Tokens.Access)
}

type unwritableStore struct{ Store }

func (unwritableStore) SaveSignIn(context.Context, Account, *SignIn) error {
	return errors.New("disk full")
}

func TestRefreshTokenIsNotSpentWhileItsSuccessorCannotBeSaved(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	f.shiftClock(2 * time.Hour)
	source := f.source()
	source.Store = unwritableStore{f.store}
	f.fails(f.call(source), "disk full")
	f.count("/token", 1)
	f.ok(f.call(f.source()))
}

func TestLostLockDoesNotSpendARefreshTokenTwice(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	f.shiftClock(2 * time.Hour)
	f.store.shared = true
	locked, second := make(chan struct{}), make(chan error)
	f.Override("/token", func(w http.ResponseWriter, r *http.Request) {
		f.Override("/token", nil)
		source := f.source()
		source.Store = brokenLock{f.store, locked}
		go func() { second <- f.call(source) }()
		<-locked
		time.Sleep(Lease)
		f.Token(w, r)
	})
	f.ok(f.call(f.source()))
	f.ok(<-second)
	f.count("/token", 2)
}

func TestRefreshThatLostItsLockDoesNotUndoALogout(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	f.shiftClock(2 * time.Hour)
	f.Override("/token", func(w http.ResponseWriter, r *http.Request) {
		f.store.mu.Lock()
		f.store.signIn = nil
		f.store.mu.Unlock()
		f.Token(w, r)
	})
	token, err := f.source().Token(t.Context())
	f.ok(err)
	same(t, "token", token, "")
	same(t, "still signed out", f.store.signIn == nil, true)
}

type brokenLock struct {
	Store
	locked chan struct{}
}

func (b brokenLock) LockSignIn(context.Context, Account) (func(), error) {
	close(b.locked)
	return func() {}, nil
}

func TestUnreadableStoreIsNeverEmpty(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	running := f.source()
	f.ok(f.call(running))
	f.store.fail(errors.New("database is away"))
	time.Sleep(Lease)
	f.ok(f.call(running))
	f.fails(f.call(f.source()), "database is away")
}

func TestRefreshKeepsWhatTheReplyLeavesOut(t *testing.T) {
	f := setUp(t, schema.OAuth{Scopes: []string{"a", "b"}}, oauthtest.Options{})
	f.login()
	refresh := f.store.signIn.Tokens.Refresh
	f.Override("/token", oauthtest.Answer(200, object{"access_token": "next", "expires_in": "3600"}))
	for _, want := range []string{"", "a b"} {
		f.server.Auth.OAuth.RepeatScopes = want != ""
		f.shiftClock(2 * time.Hour)
		_, err := f.source().Token(t.Context())
		f.ok(err)
		same(t, "scope", f.last("/token").Form.Get("scope"), want)
		same(t, "refresh token", f.store.signIn.Tokens.Refresh, refresh)
	}
}

func TestOutageKeepsTheTokens(t *testing.T) {
	for name, failure := range map[string]http.HandlerFunc{
		"503":           oauthtest.Answer(503, object{"error": "invalid_grant"}),
		"429":           oauthtest.Answer(429, object{"error": "slow_down"}),
		"firewall":      func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>blocked", http.StatusForbidden) },
		"json firewall": oauthtest.Answer(403, object{"error": "forbidden"}),
		"wrong secret":  oauthtest.Answer(401, object{"error": "invalid_client"}),
		"cut":           func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, schema.OAuth{ClientID: "mine"}, oauthtest.Options{})
			f.login()
			f.Override("/token", failure)
			f.shiftClock(time.Hour - 50*time.Second)
			f.ok(f.call(f.source())) // due, but still good

			f.shiftClock(time.Hour)
			f.store.edit(func(s *SignIn) { s.Outage.Failures = 100 })
			for range 3 {
				f.fails(f.call(f.source()), "will try again")
			}
			f.count("/token", 3) // then every process left the provider alone
			status := f.status()
			same(t, "retrying", status.Retrying && !status.NeedsLogin, true)

			f.Override("/token", nil)
			f.shiftClock(longestPause)
			f.ok(f.call(f.source()))
			same(t, "status", f.status(), Status{Reason: "signed in"})
		})
	}
}

func TestDefiniteRefusalStopsRefreshing(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	f.Revoke()
	for range 3 {
		f.fails(f.call(f.source()), "invalid_grant", "duduclaw login nova tracker")
	}
	f.count("/token", 2)
	same(t, "needs login", f.status().NeedsLogin, true)
}

func TestRefusedTokenWithoutRefreshTokenIsKept(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{Reply: object{"refresh_token": nil, "expires_in": nil}})
	f.login()
	f.Override("/mcp", challengeWith(401, ""))
	f.fails(f.call(f.source()), "no refresh token", "duduclaw login")
	same(t, "needs login", f.status().NeedsLogin, true)
	f.Override("/mcp", nil)
	f.ok(f.call(f.source()))
}

func TestServerThatRefusesEveryTokenCausesNoStorm(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	f.Override("/mcp", challengeWith(401, ""))
	start := time.Now()
	f.fails(f.call(f.source()), "refuses the tokens")
	f.count("/token", 2)
	for range 20 {
		f.fails(f.call(f.source()), "refuses the tokens")
	}
	if refreshes := len(f.Requests("/token")) - 1; refreshes > 5+int(time.Since(start)/(10*time.Second)) {
		t.Fatalf("%d refreshes", refreshes)
	}
}

func TestInsufficientScopeAsksForMoreAtTheNextLogin(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{Resource: object{"scopes_supported": []string{"read"}}})
	f.login()
	before := f.store.signIn.Tokens
	f.RequireScope("write")
	f.fails(f.call(f.source()), `"write"`, "duduclaw login nova tracker")
	same(t, "tokens", f.store.signIn.Tokens, before)
	f.login()
	same(t, "scope", f.last("/authorize").Form.Get("scope"), "read write")
	f.ok(f.call(f.source()))

	f.server.Auth.OAuth.Scopes = []string{"read"}
	f.login()
	f.fails(f.call(f.source()), `"write"`, "add it to auth.oauth.scopes")
	f.login()
	same(t, "scope", f.last("/authorize").Form.Get("scope"), "read")
}

func TestClockJumps(t *testing.T) {
	for name, jump := range map[string]time.Duration{"ahead": 400 * 24 * time.Hour, "back": -400 * 24 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, schema.OAuth{}, oauthtest.Options{})
			f.login()
			f.store.edit(func(s *SignIn) {
				s.Outage = Outage{Reason: "down", Failures: 9, Last: time.Now()}
				s.Allowance = time.Now().Add(50 * time.Second)
			})
			f.shiftClock(jump)
			status, rest, err := f.source().Maintain(t.Context())
			f.ok(err)
			same(t, "status", status, Status{Reason: "signed in"})
			same(t, "rest is about an hour", rest > 50*time.Minute && rest < time.Hour, true)
			f.ok(f.call(f.source()))
			f.count("/token", 2)
			f.Expire()
			f.ok(f.call(f.source()))
		})
	}
}

func TestExpiryIgnoresTheMonotonicClock(t *testing.T) {
	f := setUp(t, schema.OAuth{}, oauthtest.Options{})
	f.login()
	expires := f.store.signIn.Tokens.Expires
	same(t, "expiry", expires, expires.Round(0))
}

func TestShortLivedTokensCauseNoStorm(t *testing.T) {
	for _, seconds := range []int{1, 0, -1} {
		t.Run(strconv.Itoa(seconds), func(t *testing.T) {
			f := setUp(t, schema.OAuth{}, oauthtest.Options{Reply: object{"expires_in": seconds}})
			start := time.Now()
			f.login()
			source := f.source()
			for range 50 {
				f.ok(f.call(source))
				_, _, err := source.Maintain(t.Context())
				f.ok(err)
			}
			if refreshes := len(f.Requests("/token")) - 1; refreshes > int(time.Since(start)/(time.Second/2)) {
				t.Errorf("%d refreshes in %s", refreshes, time.Since(start))
			}
		})
	}
}
