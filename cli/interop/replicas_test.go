//go:build interop && unix

package interop

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/bridge/oauth/oauthtest"
	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/cli/rig/eventserver"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
)

func TestReplicasOutlastAKillAndADatabaseRestart(t *testing.T) {
	const total = 10_000
	f := startFleet(t, 3, oauthtest.Options{Lifetime: 2 * time.Second})
	victim := f.driverOf("push")
	survivors := slices.DeleteFunc(slices.Clone(f.replicas), func(r *replica) bool { return r == victim })
	stopCalls := f.callSteadily(victim)
	f.approveAcross(survivors[0], survivors[1])

	sent := map[string]bool{}
	emitUpTo := func(count int) {
		for len(sent) < count {
			mode := [...]string{"push", "poll", "webhook", "webhook", "webhook"}[len(sent)%5]
			sent[mode+"/"+f.sources[mode].Emit(`{}`)] = true
		}
	}
	awaitStored := func(count int) {
		rig.Eventually(t, fmt.Sprint(count, " events are stored"), func() bool { return f.count(`SELECT count(*) FROM events`) >= count })
	}
	streams := func() int { return len(f.sources["push"].Requests("events/stream")) }

	emitUpTo(total / 2)
	awaitStored(total / 5)
	if streams() != 1 {
		t.Errorf("%d streams were opened while all replicas lived", streams())
	}
	// Nobody can know the fate of a refresh that dies in flight, so the kill comes between two.
	unlock, err := f.store.LockSignIn(t.Context(), oauth.Account{Agent: "nova", Server: "guarded"})
	victim.Check(err)
	victim.serve.Kill()
	killed := time.Now()
	unlock()
	rig.Eventually(t, "another replica streams", func() bool { return streams() > 1 })
	takeover := time.Since(killed)
	awaitStored(total / 2)
	if streams() != 2 {
		t.Errorf("%d replicas took the stream over", streams()-1)
	}

	finishRefresh := f.stallARefresh()
	emitUpTo(total * 9 / 10)
	awaitStored(total * 6 / 10)
	f.database.crash()
	emitUpTo(total)
	f.checkOutage(survivors[0])
	f.database.start()
	for _, r := range survivors {
		r.awaitReady()
	}
	time.Sleep(5 * time.Second) // in which the other replica gets the lock that the refresh has lost
	finishRefresh()
	victim.start()
	victim.awaitReady()
	awaitStored(total)
	f.approveAcross(survivors[1], victim)
	for _, r := range f.replicas {
		rig.Eventually(t, "calls are signed in", func() bool { _, ok := r.call("guarded.whoami"); return ok })
	}
	calls := stopCalls()

	var stored []store.Event
	victim.JSON(&stored, "events", "list", "--limit", "0")
	for _, event := range stored {
		if key := event.Subscription + "/" + event.ID; !sent[key] {
			t.Fatalf("%s was stored twice, or never sent", key)
		} else {
			delete(sent, key)
		}
	}
	if len(sent) > 0 {
		t.Errorf("%d events were lost", len(sent))
	}
	if reuses := f.provider.Reuses(); reuses > 0 {
		t.Errorf("%d refresh tokens were spent twice", reuses)
	}
	f.checkAudit(calls)
	f.checkConsole(survivors[0], survivors[1])
	fmt.Printf("%d events, %d calls and %d refreshes; the stream was taken over after %v\n",
		len(stored), calls, len(f.provider.Requests("/token"))-1, takeover.Round(time.Second))
}

func (f *fleet) driverOf(subscription string) *replica {
	return f.replicas[slices.IndexFunc(f.replicas, func(r *replica) bool {
		id, err := os.ReadFile(filepath.Join(r.Home, "replica.id"))
		r.Check(err)
		return f.count(fmt.Sprintf(`SELECT count(*) FROM subscriptions WHERE name = '%s' AND driver = '%s'`, subscription, id)) == 1
	})]
}

// callSteadily calls every replica. One that needs no storage may fail only on the victim.
func (f *fleet) callSteadily(victim *replica) (stop func() (succeeded int)) {
	ctx, cancel := context.WithCancel(f.t.Context())
	var callers sync.WaitGroup
	var succeeded atomic.Int64
	for _, r := range f.replicas {
		for _, tool := range []string{"plain.echo", "guarded.whoami"} {
			callers.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
					if answer, ok := r.call(tool); tool == "plain.echo" && ok {
						succeeded.Add(1)
					} else if tool == "plain.echo" && r != victim {
						f.t.Errorf("a call that needs no storage failed: %s", answer)
						return
					}
				}
			})
		}
	}
	stop = func() int {
		cancel()
		callers.Wait()
		return int(succeeded.Load())
	}
	f.t.Cleanup(func() { stop() })
	return stop
}

func (f *fleet) approveAcross(holder, decider *replica) {
	answers := make(chan string, 1)
	go func() { answer, _ := holder.call("plain.pid"); answers <- answer }()
	var pending []store.Approval
	rig.Eventually(f.t, "a call is held", func() bool { decider.JSON(&pending, "approvals", "list"); return len(pending) > 0 })
	decider.Run("approvals", "approve", pending[0].ID)
	f.want("a call approved on another replica", <-answers, `"result"`)
}

// stallARefresh returns once the provider has spent a refresh token, and holds its answer back.
func (f *fleet) stallARefresh() (finish func()) {
	spent, finished := make(chan struct{}), make(chan struct{})
	f.provider.Override("/token", func(w http.ResponseWriter, r *http.Request) {
		f.provider.Override("/token", nil)
		answer := httptest.NewRecorder()
		f.provider.Token(answer, r)
		close(spent)
		<-finished
		w.Header().Set("Content-Type", "application/json")
		_, _ = answer.Body.WriteTo(w) // the calls that follow tell whether it arrived
	})
	finish = sync.OnceFunc(func() { close(finished) })
	f.t.Cleanup(finish)
	select {
	case <-spent:
	case <-time.After(rig.Patience):
		f.t.Fatal("no replica refreshes the token")
	}
	return finish
}

func (f *fleet) checkOutage(r *replica) {
	hook := f.sources["webhook"].Hooks()[0]
	delivery := hook.Delivery("during-outage", time.Now(), fmt.Sprintf(`{"eventId":"unacknowledged","name":%q,"data":{}}`, eventserver.Event))
	delivery.URL.Host = r.address
	f.want("a webhook", answerTo(delivery), "503 ")
	held, _ := r.call("plain.pid")
	f.want("a call that needs approval", held, "-32003")
	f.want("/healthz", r.request("GET", "/healthz", "", ""), "200 ")
	f.want("/readyz", r.request("GET", "/readyz", "", ""), "503 ")
	f.want("/metrics", r.request("GET", "/metrics", fleetAdminKey, ""), "duduclaw_store_up 0", "duduclaw_calls_total{", "duduclaw_event_lag_seconds_count{")
	f.want("audit", r.Try("", "audit").Stderr, "--local")
}

// checkAudit wants each replica's records of the calls, once, from any other.
func (f *fleet) checkAudit(calls int) {
	read := func(r *replica, flags ...string) (records []home.AuditRecord) {
		r.JSON(&records, append([]string{"audit", "--tool", "echo", "--limit", "0"}, flags...)...)
		return records
	}
	written := 0
	for _, r := range f.replicas {
		written += len(read(r, "--local"))
	}
	rig.Eventually(f.t, "one replica shows the records of all", func() bool { return len(read(f.replicas[0])) >= written })
	if shown := len(read(f.replicas[1])); shown != written || written < calls {
		f.t.Errorf("%d calls left %d records, and audit shows %d", calls, written, shown)
	}
}

// checkConsole logs in on one replica, and finds the record of that in the console of another.
func (f *fleet) checkConsole(first, second *replica) {
	login := httptest.NewRequest("POST", "http://"+first.address+"/login", strings.NewReader("key="+fleetAdminKey))
	login.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Origin": {"http://" + first.address}}
	opened, err := http.DefaultTransport.RoundTrip(login)
	first.Check(err)
	defer opened.Body.Close()
	if len(opened.Cookies()) == 0 {
		f.t.Fatalf("the login got %s", opened.Status)
	}
	page, err := http.NewRequest("GET", "http://"+second.address+opened.Cookies()[0].Path+"/audit?event=console_login", nil)
	first.Check(err)
	page.AddCookie(opened.Cookies()[0])
	rig.Eventually(f.t, "the other console shows the login", func() bool { return strings.Contains(answerTo(page), ops.KeyActor("admin")) })
}

func TestLiveResourcesGoWithTheLastReplicaThatDeclaresThem(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 2, oauthtest.Options{})
	updated, old := f.replicas[0], f.replicas[1]
	const live = `SELECT (SELECT count(*) FROM subscriptions) + (SELECT count(*) FROM sign_ins WHERE removed_at = 0)`
	updated.serve.Stop()
	updated.SetConfig(f.base)
	updated.Apply() // which on a lone host deletes the sign-in at once
	updated.start()
	updated.awaitReady()
	time.Sleep(6 * time.Second) // a beat of each replica
	if answer, ok := old.call("guarded.whoami"); !ok || f.count(live) != 4 {
		t.Fatalf("the old replica has %d of its 4 resources, and its call got %s", f.count(live), answer)
	}
	for _, source := range f.sources {
		source.Emit(`{}`)
	}
	rig.Eventually(t, "events still arrive", func() bool { return f.count(`SELECT count(*) FROM events`) == len(f.sources) })

	old.serve.Stop()
	rig.Eventually(t, "they have gone", func() bool { return f.count(live) == 0 })

	stranger := rig.New(t, f.base)
	stranger.Env = slices.Concat(old.Env, stranger.Env) // the later home wins
	f.want("a replica with its own identity", stranger.Try("", "serve", "--bind", "127.0.0.1:0").Stderr, "another identity.key")
}

func TestStateMovesFromSQLiteToPostgres(t *testing.T) {
	t.Parallel()
	const config = `servers: team: preset: "toolbox", agents: nova: servers: team: {}`
	r := rig.New(t, config)
	r.Env = append(r.Env, "DATABASE="+startPostgres(t).URL)
	r.Apply()
	r.Run("call", "nova", "team.memory_store", `{"content": "The launch is on Friday."}`)
	r.SetConfig(config + "\n" + `secrets: db_url: env: "DATABASE", store: postgres: secret: "db_url"`)
	r.Apply()
	r.Run("state", "export", "--local", "state.age")
	r.Run("state", "import", "state.age")
	r.Check(os.Remove(filepath.Join(r.Home, "state.db")))
	if found := r.Run("call", "nova", "team.memory_search", `{"query": "launch"}`); !strings.Contains(found, "Friday") {
		t.Errorf("PostgreSQL has %s", found)
	}
	if records := r.Run("audit", "--tool", "memory_store"); !strings.Contains(records, "host=") {
		t.Errorf("the records from before the move: %s", records)
	}
}
