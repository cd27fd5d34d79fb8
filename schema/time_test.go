package schema

import (
	"testing"
	"time"
)

func TestDuration(t *testing.T) {
	const refused = 0
	for written, want := range map[string]time.Duration{
		"5m": 5 * time.Minute, "7d": 168 * time.Hour, "1d12h": 36 * time.Hour, "1.5d": 36 * time.Hour,
		"12h1d": refused, "1d1d": refused, "-1d": refused, "d": refused, "99999999d": refused,
	} {
		var got Duration
		if err := got.UnmarshalText([]byte(written)); time.Duration(got) != want || (err != nil) != (want == refused) {
			t.Errorf("%s is %v, %v; want %v", written, time.Duration(got), err, want)
		}
	}
}

func TestKeyExpired(t *testing.T) {
	now := time.Date(2030, time.June, 1, 0, 0, 0, 0, time.UTC)
	for expires, want := range map[string]bool{
		"": false, "2030-06-02": false, "2030-06-01T00:00:01Z": false,
		"2030-06-01": true, "2030-06-01T07:00:00+08:00": true, "0001-01-01": true, "soon": true,
	} {
		if got := (Key{Expires: expires}).Expired(now); got != want {
			t.Errorf("a key that expires %q: got %v", expires, got)
		}
	}
}
