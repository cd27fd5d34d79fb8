package redact_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

type vault struct {
	originals map[string]string
	expires   time.Time
	err       error
}

func (v *vault) KeepOriginals(_ context.Context, _ string, originals map[string]string, expires time.Time) error {
	v.expires = expires
	maps.Copy(v.originals, originals)
	return v.err
}

func (v *vault) Original(_ context.Context, _, marker string) (string, bool, error) {
	original, ok := v.originals[marker]
	return original, ok, v.err
}

func newRedactor(t rapid.TB, v *vault, declared schema.Redaction, secrets ...string) *redact.Redactor {
	t.Helper()
	r, err := redact.New(redact.Options{Agent: "nova", Key: []byte("key"), Secrets: secrets, Declared: declared, Vault: v})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func redactResult(t rapid.TB, r *redact.Redactor, result string) string {
	t.Helper()
	redacted, err := r.Message(wire.NewResult(wire.NewRequest("m", nil), []byte(result)), redact.Content)
	if err != nil || !json.Valid(redacted.Bytes()) {
		t.Fatalf("%s: %v, %+v", result, err, redacted)
	}
	return string(redacted.Result)
}

func withoutHashes(text string) string {
	return regexp.MustCompile(`<REDACT:(\w+):[0-9a-f]{32}>`).ReplaceAllString(text, "<$1>")
}

func TestWhatIsReplaced(t *testing.T) {
	r := newRedactor(t, nil, schema.Redaction{
		Profiles: schema.Set{"email": {}, "ip": {}, "card": {}, "credentials": {}},
		Patterns: map[string]string{"case-id": `C-\d{4}`, "serial": `\b\d{7}\b`, "born": `\d{4}-\d\d-\d\d`},
		Keywords: map[string]string{"project": "Text"},
	}, "s3cr3t/value+1", "short", "123456789012345", "it's (a) s3cr3t+!")
	for result, want := range map[string]string{
		`{"t":"is s3cr3t/value+1.","n":9007199254740993}`:                                                         `{"t":"is <SECRET>.","n":9007199254740993}`,
		`{"t":"\u00733cr3t\/value+1"}`:                                                                            `{"t":"<SECRET>"}`,
		`{"t":"{\"k\":\"\\u00733cr3t\\/value+1\"}"}`:                                                              `{"t":"{\"k\":\"<SECRET>\"}"}`,
		`{"t":"\\\\\\\\\\\\\\\"s3cr3t/value+1"}`:                                                                  `{"t":"\\\\\\\\\\\\\\\"<SECRET>"}`,
		`{"t":"?k=s3cr3t%2Fvalue%2B1&short"}`:                                                                     `{"t":"?k=<SECRET>&short"}`,
		`{"o":{"s3cr3t/value+1":123456789012345}}`:                                                                `{"o":{"<SECRET>":"<SECRET>"}}`,
		`{"requestState":"s3cr3t/value+1","nextCursor":"a@example.com"}`:                                          `{"requestState":"s3cr3t/value+1","nextCursor":"a@example.com"}`,
		`{"t":"ann@example.com, \"x\\nbob@example.org\""}`:                                                        `{"t":"<EMAIL>, \"x\\n<EMAIL>\""}`,
		`{"t":"192.0.2.7:80 2001:db8::1 ::1 1.2.3.4.5 12:30:45 std::fe"}`:                                         `{"t":"<IP>:80 <IP> <IP> 1.2.3.4.5 12:30:45 std::fe"}`,
		`{"t":"4111 1111 1111 1111 or 4111111111111112"}`:                                                         `{"t":"<CARD> or 4111111111111112"}`,
		`{"t":"2024 4111 1111 1111 1111, 3782 822463 10005 1234"}`:                                                `{"t":"2024 <CARD>, <CARD> 1234"}`,
		`{"t":"['ann@example.com', o'neil@example.com]"}`:                                                         `{"t":"['<EMAIL>', <EMAIL>]"}`,
		`{"t":"josé@example.com info@bücher.example 連絡はann@example.comへ"}`:                                        `{"t":"<EMAIL> <EMAIL> 連絡は<EMAIL>へ"}`,
		`{"t":"\"Ann \\u003cann@example.com\\u003e\""}`:                                                           `{"t":"\"Ann \\u003c<EMAIL>\\u003e\""}`,
		`{"t":"s3cr3t\\\u0075002fvalue+1"}`:                                                                       `{"t":"<SECRET>"}`,
		`{"t":"ghp_` + strings.Repeat("a", 36) + `"}`:                                                             `{"t":"<CREDENTIAL>"}`,
		`{"content":[{"type":"text","text":"C-1234 TEXT"}]}`:                                                      `{"content":[{"type":"text","text":"<CASE_ID> <PROJECT>"}]}`,
		`{"content":[{"type":"image","data":"text"}]}`:                                                            `{"content":[{"type":"image","data":"text"}]}`,
		`{"t":"s3cr3t/value%2B1 s3cr3t%2fvalue%2b1 ?to=ann%40example.com&n=1%400"}`:                               `{"t":"<SECRET> <SECRET> ?to=<EMAIL>&n=1%400"}`,
		`{"t":"?k=it's%20(a)%20s3cr3t%2B!"}`:                                                                      `{"t":"?k=<SECRET>"}`,
		`{"score":0.4111111111111111,"t":"no.4111111111111111, 1.4111 1111 1111 1111"}`:                           `{"score":0.4111111111111111,"t":"no.<CARD>, 1.<CARD>"}`,
		`{"resources":[{"name":"1048576","size":1048576,"annotations":{"lastModified":"2030-01-31T00:00:00Z"}}]}`: `{"resources":[{"name":"<SERIAL>","size":1048576,"annotations":{"lastModified":"2030-01-31T00:00:00Z"}}]}`,
		`{"result":{"structuredContent":{"data":"a@example.com"}}}`:                                               `{"result":{"structuredContent":{"data":"<EMAIL>"}}}`,
		`{"structuredContent":{"a@example.com":{"type":"C-1234"}}}`:                                               `{"structuredContent":{"<EMAIL>":{"type":"<CASE_ID>"}}}`,
	} {
		if got := withoutHashes(redactResult(t, r, result)); got != want {
			t.Errorf("%s\n got %s\nwant %s", result, got, want)
		}
	}
}

func TestNoSpellingHidesASecret(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		letters := rapid.SliceOfN(rapid.RuneFrom([]rune("gHu0/\"\\\n\b<\x7f\u2028é😀")), 1, 8).Draw(t, "letters") // few, as each kind opens a path of its own
		secret := rapid.StringOfN(rapid.RuneFrom(letters), 12, 40, -1).Draw(t, "secret")
		text, layers := rapid.StringMatching(`[ x]{0,70}`).Draw(t, "before")+secret+"!", rapid.IntRange(1, 3).Draw(t, "layers")
		for range layers {
			var spelled strings.Builder
			for _, c := range text {
				switch way := rapid.IntRange(0, 40).Draw(t, "escape"); {
				case way >= 39:
					for _, unit := range utf16.AppendRune(nil, c) {
						fmt.Fprintf(&spelled, []string{`\u%04X`, `\u%04x`}[way%2], unit)
					}
				case way >= 35 && c == '/':
					spelled.WriteString(`\/`)
				default:
					quoted := rawjson.Quote(string(c))
					spelled.Write(quoted[1 : len(quoted)-1])
				}
			}
			text = `"` + spelled.String() + `"`
		}
		got := redactResult(t, newRedactor(t, nil, schema.Redaction{}, secret), `{"t":`+text+`}`)
		if !strings.Contains(got, "<REDACT:SECRET:") {
			t.Fatalf("%s became %s", text, got)
		}
	})
}

func TestASecretIsFoundWithinBase64(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[a-zA-Z0-9?>~é]{12,90}`).Draw(t, "secret")
		around := rapid.StringMatching(`[ :\n]{0,80}`)
		encoding := rapid.SampledFrom([]*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding}).Draw(t, "encoding")
		blob := encoding.EncodeToString([]byte(around.Draw(t, "before") + secret + around.Draw(t, "after")))
		got := redactResult(t, newRedactor(t, nil, schema.Redaction{}, secret), `{"contents":[{"blob":"`+blob+`"}]}`)
		if !strings.Contains(got, "<REDACT:SECRET:") {
			t.Fatalf("%s became %s", blob, got)
		}
	})
}

func TestOriginalsGoBackOnlyWhereDeclared(t *testing.T) {
	v := &vault{originals: map[string]string{}}
	r := newRedactor(t, v, schema.Redaction{Profiles: schema.Set{"email": {}}, Restore: schema.Set{"mail.send*": {}}}, "twelve-chars")
	result := []byte(redactResult(t, r, `{"to":"ann@example.com","again":"ann\u0040example.com","key":"twelve-chars"}`))
	marker := rawjson.GetText(result, "to")
	if again := rawjson.GetText(result, "again"); again != marker || len(v.originals) != 1 {
		t.Errorf("markers %s and %s, originals %v", marker, again, v.originals)
	}
	if days := time.Until(v.expires).Round(time.Hour).Hours() / 24; days != 7 {
		t.Errorf("the original is kept for %v days", days)
	}

	params := []byte(`{"arguments":{"to":"` + strings.Replace(marker, "<R", `\u003c\u0052`, 1) + `!"}}`)
	if restored, _, err := r.Restore("mail.send", params); err != nil || rawjson.GetText(restored, "arguments", "to") != "ann@example.com!" {
		t.Errorf("restored %s, %v", restored, err)
	}
	for tool, text := range map[string]string{
		"web.post":       marker,
		"mail.send":      rawjson.GetText(result, "key"),
		"mail.send_bare": strings.Trim(marker, "<>"),
		"mail.send_json": string(rawjson.Quote(`\u003c` + marker[1:])),
		"mail.send_link": url.QueryEscape(marker),
		"mail.send_many": "<REDACT:EMAIL:" + strings.Repeat("0", 32) + ">",
	} {
		if _, _, err := r.Restore(tool, rawjson.Set(nil, rawjson.Quote(text), "arguments", "to")); err == nil {
			t.Errorf("%s may have %s", tool, text)
		}
	}

	v.err = errors.New("the disk is full")
	if m, err := r.Message(wire.NewResult(wire.NewRequest("m", nil), []byte(`{"t":"bob@example.com"}`)), redact.Content); err == nil {
		t.Errorf("a failure let %s through", m.Bytes())
	}
}

func TestForLogs(t *testing.T) {
	got := redact.ForLogs(schema.SecretValues{"pin": "4821", "pem": "line one\nline two\n"}).Replace("4821, then line two")
	if want := "[secret], then [secret]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheCauseOfAnErrorIsRedactedToo(t *testing.T) {
	const secret = "canary-0123456789"
	failure := wire.NewError(nil, wire.Mark(errors.New("the server said: bad key "+secret), wire.ErrNotRun))
	redacted, err := newRedactor(t, nil, schema.Redaction{}, secret).Message(failure, redact.Content)
	if err != nil {
		t.Fatal(err)
	}
	if cause := redacted.Err(); withoutHashes(cause.Error()) != "the server said: bad key <SECRET>" || !errors.Is(cause, wire.ErrNotRun) {
		t.Errorf("the cause is %v", cause)
	}
}
