package work_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/runtime/approval"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/runtime/store/storetest"
	"duduclaw.dev/duduclaw/runtime/work"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
)

// TestMain stands in for "duduclaw run". It prints its arguments, and does what a word of its prompt says.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "--home" {
		os.Exit(m.Run())
	}
	input, _ := io.ReadAll(os.Stdin)
	prompt := string(input)
	if strings.Contains(prompt, "FLOOD") {
		fmt.Print(strings.Repeat("x", 2<<20))
	}
	fmt.Print(os.Args[3:])
	for strings.Contains(prompt, "WAIT") {
		if _, err := os.Stat(filepath.Join(os.Args[2], "go-on")); err == nil {
			break
		}
		time.Sleep(20 * time.Millisecond)
	}
	if strings.Contains(prompt, "FAIL") {
		fmt.Fprint(os.Stderr, "no luck")
		os.Exit(3)
	}
}

// redactorOf keeps addresses from the agent "shy", and fails for "broken".
func redactorOf(agent string) (*redact.Redactor, error) {
	switch agent {
	case "shy":
		return redact.New(redact.Options{Declared: schema.Redaction{Profiles: schema.Set{schema.ProfileEmail: {}}}})
	case "broken":
		return nil, errors.New("its policy is damaged")
	}
	return redact.New(redact.Options{})
}

type fixture struct {
	*testing.T
	ops.Work
	db      storetest.Database
	applied *home.Applied
	queues  []*work.Queue
	stop    func()
}

// each runs a test on both databases, with two replicas. The config is JSON, without its outer braces.
func each(t *testing.T, config string, test func(*fixture)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		audit := db.Home.AuditLog()
		t.Cleanup(func() { _ = audit.Close() })
		f := &fixture{T: t, Work: ops.Work{Store: db.Open(), Audit: audit}, db: db}
		f.check(f.Store.Ping(t.Context()))
		f.declare(config)
		f.start(2)
		test(f)
	})
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) declare(config string) {
	if !strings.Contains(config, `"agents"`) {
		config += `, "agents": {"nova": {}}`
	}
	f.applied = &home.Applied{Version: 1}
	f.check(json.Unmarshal([]byte("{"+config+"}"), &f.applied.Config, json.RejectUnknownMembers(true)))
	data, err := home.Encode(f.applied)
	f.check(err)
	f.check(home.WriteFile(f.db.Home.AppliedPath(), data))
	for _, q := range f.queues {
		q.Declare(f.applied)
	}
}

// start replaces the running replicas.
func (f *fixture) start(replicas int) {
	if f.queues = nil; f.stop != nil {
		f.stop()
	}
	ctx, cancel := context.WithCancel(f.Context())
	var running sync.WaitGroup
	for range replicas {
		q := work.New(&approval.Broker{Home: f.db.Home, Store: f.db.Open(), Audit: f.Audit, Log: slog.New(slog.DiscardHandler)}, os.Args[0], redactorOf)
		q.Declare(f.applied)
		f.queues = append(f.queues, q)
		running.Go(func() { _ = q.Run(ctx) })
	}
	f.stop = func() { cancel(); running.Wait() }
	f.Cleanup(f.stop)
}

// emit has events of nova's trigger their work, in one transaction.
func (f *fixture) emit(lane policy.Lane, data ...string) {
	f.Helper()
	f.check(f.Store.Transact(f.Context(), func(tx *store.Tx) error {
		for _, one := range data {
			event := store.Event{ID: store.NewID(), Name: "incident", Agent: "nova", Server: "tracker", Lane: lane, Data: []byte(one), Sent: []byte(one)}
			f.check(f.queues[0].Trigger(f.Context(), tx, event))
		}
		return nil
	}))
}

// age moves all that the queue remembers into the past.
func (f *fixture) age(by time.Duration) {
	f.check(f.Store.Transact(f.Context(), func(tx *store.Tx) error {
		_, err := tx.Exec(`UPDATE work SET fired_at = fired_at - $1 WHERE fired_at > 0`, by.Microseconds())
		f.check(err)
		_, err = tx.Exec(`UPDATE responsibilities SET woken_at = woken_at - $1`, by.Microseconds())
		return err
	}))
	for _, q := range f.queues {
		q.Declare(f.applied)
	}
}

func (f *fixture) eventually(want string, look func() string) {
	f.Helper()
	for deadline := time.Now().Add(time.Minute); look() != want; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("got %q, want %q", look(), want)
		}
	}
}

// await waits until all work has those statuses, oldest first, and returns it whole.
func (f *fixture) await(statuses string) (all []store.Work) {
	f.Helper()
	f.eventually(strings.TrimSpace(statuses), func() (got string) {
		listed, err := f.Store.ListWork(f.Context(), store.WorkFilter{})
		f.check(err)
		all = nil
		for _, w := range listed {
			w, err = f.Store.Work(f.Context(), w.ID)
			f.check(err)
			got, all = string(w.Status)+" "+got, append([]store.Work{w}, all...)
		}
		return strings.TrimSpace(got)
	})
	return all
}

// stays is await, and then again once the replicas have had time to do wrong.
func (f *fixture) stays(statuses string) []store.Work {
	f.Helper()
	f.await(statuses)
	time.Sleep(300 * time.Millisecond)
	return f.await(statuses)
}

func (f *fixture) awaitCondition(part string) {
	f.Helper()
	f.eventually(part, func() string {
		conditions, err := f.Store.Conditions(f.Context(), work.Kind)
		if f.check(err); strings.Contains(fmt.Sprint(conditions), part) {
			return part
		}
		return fmt.Sprint(conditions)
	})
}

func (f *fixture) contains(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("%q is not in %q", part, text)
		}
	}
}

func (f *fixture) goOn() { f.check(os.WriteFile(filepath.Join(f.db.Home.Dir(), "go-on"), nil, 0o600)) }

func (f *fixture) do(change func(context.Context, string, string) (store.Work, error), w store.Work) {
	f.Helper()
	_, err := change(f.Context(), fmt.Sprint(w.ID), "ops")
	f.check(err)
}
