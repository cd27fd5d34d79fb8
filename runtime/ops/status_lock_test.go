package ops

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/lockfile"
)

func TestLockWatchLooksAgainOnlyAfterAChange(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	h, err := home.Locate(t.TempDir())
	check(err)
	locked, granted := lockfile.Tools{"echo": {Digest: "a"}}, schema.Agent{Servers: map[string]schema.Grant{"up": {}}}
	applied := &home.Applied{Revision: "1", Pins: map[string]string{"up": "id"}, Config: schema.Config{Agents: map[string]schema.Agent{"ada": granted, "bob": granted}}}
	pins, err := home.Encode(home.Pins{Version: home.FormatVersion, Tools: locked})
	check(errors.Join(err, home.WriteFile(h.PinsPath("id"), pins), h.KeepListing("ada", "up", locked), h.KeepListing("bob", "up", locked)))
	var watch LockWatch
	want := func(when string, stalled int, failure error) {
		t.Helper()
		if conditions, err := watch.drift(h, applied); len(conditions) != stalled || !errors.Is(err, failure) {
			t.Fatalf("%s: %+v, %v", when, conditions, err)
		}
	}
	for i, agent := range []string{"ada", "bob"} {
		check(os.Chtimes(filepath.Join(h.Dir(), "listings"), time.Time{}, time.Now().Add(time.Duration(i-9)*time.Minute)))
		want("before "+agent+" lists again", i, nil)
		check(h.KeepListing(agent, "up", lockfile.Tools{"echo": {Digest: "b"}}))
		want("after that", i+1, nil)
	}

	check(os.Chtimes(filepath.Join(h.Dir(), "listings"), time.Time{}, time.Now().Add(-time.Minute)))
	want("once that has settled", 2, nil)
	check(os.Remove(h.PinsPath("id")))
	want("with nothing new, it reads no file", 2, nil)
	applied.Revision = "2"
	want("after an apply", 0, os.ErrNotExist)
}
