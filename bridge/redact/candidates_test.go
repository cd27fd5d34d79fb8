package redact

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"duduclaw.dev/duduclaw/schema"
)

func TestNarrowingLosesNoMatch(t *testing.T) {
	var detectors []detector
	for _, profile := range []string{schema.ProfileEmail, schema.ProfileIP, schema.ProfileCard, schema.ProfileCredentials} {
		detectors = append(detectors, profileDetectors(profile)...)
	}
	pieces := []string{
		" ", "\n", `"`, "-", ".", ":", "@", "/", "_", "é", "a", "word ", "7", "09:14:02", "2026-01-31",
		"a@b.co", "zoë@example.com", "192.0.2.7", "::1", "2001:db8::7", "1:2:3:4:5:6:7:8", "4222222222222", "4111 1111 1111 1111",
		"AKIA" + strings.Repeat("Q", 16), "sk-" + strings.Repeat("x", 20), "eyJabcdefgh.abcdefgh.", "://:p@", "postgres://zoë:p%40ss!@db",
	}
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 30).Draw(t, "pieces"), "")
		for _, d := range detectors {
			narrowed := d.appendMatches(nil, text)
			d.candidates = nil
			if all := d.appendMatches(nil, text); !slices.Equal(narrowed, all) {
				t.Fatalf("%s in %q: found %v of %v", d.pattern, text, narrowed, all)
			}
		}
	})
}
