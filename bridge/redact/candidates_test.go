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
	declared, err := compileDetectors(schema.Redaction{
		Keywords: map[string]string{"kelvin": "kOs", "accent": "ZOË"},
		Patterns: map[string]string{
			"digits": `\b\d{2}[-:]\d{2,}\b`, "start": `^(?:word|a)+`, "line": `(?m)^[a7]\B.?$`, "optional": `[@:]*7?[.]`, "negated": `[^a7\n]{3}`,
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	detectors = append(detectors, declared...)
	pieces := []string{
		" ", "\n", `"`, "-", ".", ":", "@", "/", "_", "é", "a", "word ", "7", "09:14:02", "2026-01-31", "\u212aoſ", "KOS",
		"a@b.co", "%40", "0.4111111111111111", "a%40b.co", "zoë@example.com", "192.0.2.7", "::1", "2001:db8::7", "1:2:3:4:5:6:7:8", "4222222222222", "4111 1111 1111 1111",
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

func TestIndexPairAgreesWithIndex(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[u1t\x00\x{80}]{0,100}[u0]{0,3}[u0 ]{0,40}`).Draw(t, "text")
		if got, want := indexPair([]byte(text), 'u', '0'), strings.Index(text, "u0"); got != want {
			t.Fatalf("%q: got %d, want %d", text, got, want)
		}
	})
}
