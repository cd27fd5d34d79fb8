package cli_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

// shiftClock makes nova's sign-in look as it would after the wall clock jumped.
func (r signInRig) shiftClock(by time.Duration) {
	h, err := home.Locate(r.Home)
	r.Check(err)
	st, ctx, account := store.New(h), r.T.Context(), oauth.Account{Agent: "nova", Server: "up"}
	defer st.Close()
	unlock, err := st.LockSignIn(ctx, account)
	r.Check(err)
	defer unlock()
	signIn, err := st.SignIn(ctx, account, nil)
	r.Check(err)
	for _, moment := range []*time.Time{&signIn.Tokens.Issued, &signIn.Tokens.Expires, &signIn.Allowance} {
		if !moment.IsZero() {
			*moment = moment.Add(-by)
		}
	}
	r.Check(st.SaveSignIn(ctx, account, signIn))
}

func (r signInRig) refreshes() int { return len(r.provider.Requests("/token")) - 1 }

func TestKillDuringARefresh(t *testing.T) {
	for _, rotated := range []bool{false, true} {
		t.Run(fmt.Sprint("rotated=", rotated), func(t *testing.T) {
			r := newSignInRig(t, "", oauthtest.Options{})
			r.login("nova")
			r.provider.Expire()
			asked, killed := make(chan struct{}), make(chan struct{})
			r.provider.Override("/token", func(w http.ResponseWriter, request *http.Request) {
				if rotated {
					r.provider.Token(w, request) // the reply stays buffered until this returns
				}
				close(asked)
				<-killed
			})
			call := r.Start("call", "nova", "up.whoami")
			select {
			case <-asked:
			case <-call.Exited:
				t.Fatal("the call did not refresh")
			}
			call.Kill()
			close(killed)
			r.provider.Override("/token", nil)
			if rotated {
				r.has(r.output(1, "call", "nova", "up.whoami"), "invalid_grant", `run "duduclaw login nova up"`)
				r.login("nova")
			}
			r.has(r.Run("call", "nova", "up.whoami"), "^grant")
		})
	}
}

func TestRefreshSurvivesKills(t *testing.T) { refreshSurvivesKills(t, 12) }

// refreshSurvivesKills kills a call at a random time after the 401 that makes it refresh.
// That may cost a login only if the provider had rotated the token, and the new one was never used.
func refreshSurvivesKills(t *testing.T, rounds int) {
	r := newSignInRig(t, "", oauthtest.Options{})
	r.login("nova")
	random, outcomes, reuses := rand.New(rand.NewPCG(5, 6)), map[string]int{}, 0
	for range rounds {
		r.shiftClock(time.Minute) // in which the allowance of refreshes comes back
		r.provider.Expire()
		earlier, refreshes := len(r.provider.Requests("/mcp")), r.refreshes()
		call := r.Start("call", "nova", "up.whoami")
		for start := time.Now(); len(r.provider.Requests("/mcp")) == earlier; time.Sleep(100 * time.Microsecond) {
			if time.Since(start) > rig.Patience {
				t.Fatal("the call does not reach the server")
			}
		}
		time.Sleep(time.Duration(random.Int64N(int64(time.Millisecond) << random.IntN(6))))
		call.Kill()
		sent, asked := r.provider.Requests("/mcp")[earlier:], r.refreshes() > refreshes
		used := sent[0].Header.Get("Authorization") != sent[len(sent)-1].Header.Get("Authorization")

		r.provider.Expire() // so that the stored refresh token has to prove itself
		next := r.Try("", "call", "nova", "up.whoami")
		outcomes[fmt.Sprintf("asked=%t used=%t kept=%t", asked, used, next.Status == 0)]++
		if next.Status == 0 {
			continue
		} else if used || r.provider.Reuses() == reuses {
			t.Fatalf("the sign-in was lost needlessly: %s", next.Stderr)
		}
		r.has(next.Stderr, "invalid_grant", `run "duduclaw login nova up"`)
		r.login("nova")
		reuses = r.provider.Reuses()
	}
	t.Log(outcomes)
}

func TestABridgeThatIsEndedDuringARefreshSavesTheToken(t *testing.T) {
	r := newSignInRig(t, "", oauthtest.Options{})
	r.login("nova")
	bridge := startProxy(t, r.Rig).initialize()
	r.provider.Expire()
	r.provider.Override("/token", func(w http.ResponseWriter, request *http.Request) {
		r.provider.Token(w, request) // the reply stays buffered until this returns
		// Clients and terminals insist.
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
			_ = bridge.Process.Process.Signal(signal)
			time.Sleep(100 * time.Millisecond)
		}
	})
	bridge.startCall("whoami", "{}")
	r.ended(bridge.Process, 0)
	r.provider.Override("/token", nil)
	r.has(r.Run("call", "nova", "up.whoami"), "grant 1")
}

// Clients kill their servers soon after asking them to end.
func TestABridgeBeginsNoRefreshToSayGoodbye(t *testing.T) {
	r := newSignInRig(t, "", oauthtest.Options{MCP: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Mcp-Session-Id", "one")
		oauthtest.ServeWhoami(w, request, "")
	})})
	r.login("nova")
	bridge := startProxy(t, r.Rig).initialize()
	bridge.text(bridge.startCall("whoami", "{}"))
	r.shiftClock(2 * time.Hour)
	time.Sleep(oauth.Lease)
	if bridge.Stop(); r.refreshes() != 0 {
		t.Error("the token was refreshed")
	}
}

func TestSignInOutlastsClockJumps(t *testing.T) {
	r := newSignInRig(t, "", oauthtest.Options{})
	r.login("nova")
	bridge := startProxy(t, r.Rig).initialize()
	serve := startServe(r.Rig, "--bind", rig.FreeAddress(t))
	const year = 365 * 24 * time.Hour
	for i, jump := range []time.Duration{year, -year, year, -year} {
		if i == 2 {
			serve.Stop() // and the bridge is on its own
		}
		if r.shiftClock(jump); i < 2 {
			rig.Eventually(t, "serve refreshes", func() bool { return r.refreshes() > i })
		}
		time.Sleep(oauth.Lease)
		bridge.wantText(bridge.startCall("whoami", "{}"), "grant 1")
		if status := r.Try("", "status").Stdout; r.refreshes() != i+1 || strings.Contains(status, "login nova") {
			t.Fatalf("%d refreshes after %d jumps:\n%s", r.refreshes(), i+1, status)
		}
	}
}
