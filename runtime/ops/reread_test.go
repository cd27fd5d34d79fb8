package ops

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/schema"
)

func TestReadingsThatBringNothingNewAreSpacedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, last := schema.Secret{File: filepath.Join(t.TempDir(), "token")}, new(reading)
		for _, step := range []struct {
			after        time.Duration
			stored, want string
		}{
			{0, "a", "a"},
			{0, "b", "a"},
			{time.Second, "a", "a"},
			{time.Second, "b", "a"}, // the pause has doubled
			{time.Second, "b", "b"},
			{time.Second, "c", "c"}, // and started over
		} {
			time.Sleep(step.after)
			if err := os.WriteFile(source.File, []byte(step.stored), 0o600); err != nil {
				t.Fatal(err)
			}
			if got, err := last.renew(t.Context(), secrets.Resolver{}, "token", source); got != step.want || err != nil {
				t.Fatalf("%+v: got %q, %v", step, got, err)
			}
		}
	})
}
