package store_test

import (
	"testing"
	"time"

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
