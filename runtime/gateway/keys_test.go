package gateway

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/schema"
)

func TestGuessingIsSlowAndLocksOutNoLongKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(Options{Log: slog.New(slog.DiscardHandler)})
		defer g.Close()
		config := &schema.Config{Keys: map[string]schema.Key{"ada": {Secret: "short", Role: "admin"}, "max": {Secret: "long", Role: "admin"}}}
		secrets := schema.SecretValues{"short": "hunter2", "long": "0b7c1e5a9d3f4862b7c1e5a9d3f4"}
		want := func(key string, want error) {
			t.Helper()
			g.Update(config, secrets)
			if _, err := g.Identify(key); !errors.Is(err, want) {
				t.Fatalf("%s: %v, want %v", key, err, want)
			}
		}
		for i := range guessesPerMinute {
			want(fmt.Sprint("guess", i), errKeyUnknown)
		}
		want("one more", errGuessing)
		want(secrets["short"], errGuessing)
		want(secrets["long"], nil)
		time.Sleep(time.Second)
		want(secrets["short"], nil)
	})
}
