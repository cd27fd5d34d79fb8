package redact_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// BenchmarkMessage redacts a result of 1 MiB in which, as in most, none of ten secrets is found.
func BenchmarkMessage(b *testing.B) {
	var secrets []string
	for range 10 {
		secrets = append(secrets, "key_"+rand.Text())
	}
	declarations := map[string]schema.Redaction{
		"secrets":  {},
		"profiles": {Profiles: schema.Set{"email": {}, "ip": {}, "card": {}, "credentials": {}}},
		"own":      {Patterns: map[string]string{"ssn": `\b\d{3}-\d{2}-\d{4}\b`}, Keywords: map[string]string{"project": "Bluebird"}},
	}
	for kind, piece := range map[string]string{
		"lines":  `The quick brown fox jumps over the lazy dog, again and again.\n`,
		"json":   `{\"id\":1234,\"title\":\"Fix the build\",\"url\":\"https://example.com/a/b\"},`,
		"base64": "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9Q",
		"han":    `\u4e0b\u5348\u597d\uff0c\u4e16\u754c\u3002\n`,
		"html":   `\u003cp class=\"note\"\u003eThe quick brown fox jumps over the lazy dog.\u003c/p\u003e\n`,
	} {
		result := rawjson.Set(nil, []byte(`"`+strings.Repeat(piece, 1<<20/len(piece))+`"`), "text")
		reply := wire.NewResult(wire.NewRequest("m", nil), result)
		for name, declared := range declarations {
			b.Run(name+"/"+kind, func(b *testing.B) {
				r := newRedactor(b, nil, declared, secrets...)
				b.SetBytes(int64(reply.Len()))
				for b.Loop() {
					if redacted, err := r.Message(reply, redact.Content); err != nil || redacted != reply {
						b.Fatal("something was found", err)
					}
				}
			})
		}
	}
}
