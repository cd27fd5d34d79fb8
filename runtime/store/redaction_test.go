package store_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"duduclaw.dev/duduclaw/runtime/store/storetest"
)

func TestOriginalsBelongToOneAgentAndExpire(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		s := db.Open()
		for marker, lifetime := range map[string]time.Duration{"fresh": time.Hour, "stale": -time.Hour} {
			if err := s.KeepOriginals(t.Context(), "nova", map[string]string{marker: "text"}, time.Now().Add(lifetime)); err != nil {
				t.Fatal(err)
			}
		}
		for _, test := range []struct{ agent, marker, want string }{{"nova", "fresh", "text"}, {"nova", "stale", ""}, {"vega", "fresh", ""}} {
			if got, ok, err := s.Original(t.Context(), test.agent, test.marker); got != test.want || ok != (got != "") || err != nil {
				t.Errorf("%+v: got %q, %v, %v", test, got, ok, err)
			}
		}
	})
}

func TestOriginalsAreSealedToTheirAgentAndMarker(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		ctx, s := t.Context(), db.Open()
		noError(t, s.KeepOriginals(ctx, "nova", map[string]string{"marker": "ops@example.com"}, time.Now().Add(time.Hour)))
		pool, _, err := s.DB(ctx)
		noError(t, err)
		var stored string
		if noError(t, pool.QueryRow(`SELECT original FROM redacted_originals`).Scan(&stored)); strings.Contains(stored, "example") {
			t.Errorf("the store holds %q", stored)
		}
		for _, moved := range [][2]string{{"vega", "marker"}, {"nova", "other"}} {
			runSQL(t, s, fmt.Sprintf(`UPDATE redacted_originals SET agent = '%s', marker = '%s'`, moved[0], moved[1]))
			if got, ok, err := s.Original(ctx, moved[0], moved[1]); ok || err == nil {
				t.Errorf("as %v, got %q, %v", moved, got, err)
			}
		}
	})
}

func TestTheSameOriginalsAreKeptByManyAtOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db storetest.Database) {
		s, originals := db.Open(), map[string]string{}
		for i := range 200 {
			originals[fmt.Sprint("marker", i)] = "text"
		}
		var keeping errgroup.Group
		for range 4 {
			keeping.Go(func() error { return s.KeepOriginals(t.Context(), "nova", originals, time.Now().Add(time.Hour)) })
		}
		noError(t, keeping.Wait())
	})
}
