package rawjson_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

func TestEditsKeepOtherBytes(t *testing.T) {
	const doc = `{"n":9007199254740993, "s":"a\"}\\","o":{"k":[1,{"x":"]"}]}}`
	for _, test := range []struct{ name, got, want string }{
		{"get", string(rawjson.Get([]byte(doc), "o", "k")), `[1,{"x":"]"}]`},
		{"text", rawjson.GetText([]byte(doc), "s"), `a"}\`},
		{"escaped name", string(rawjson.Get([]byte(`{"\u0061":1}`), "a")), `1`},
		{"replace", string(rawjson.Set([]byte(doc), []byte("2"), "o", "k")), `{"n":9007199254740993, "s":"a\"}\\","o":{"k":2}}`},
		{"add", string(rawjson.Set([]byte(`{"a":{ }}`), []byte("2"), "a", "b", "c")), `{"a":{ "b":{"c":2}}}`},
		{"add over null", string(rawjson.Set([]byte(`null`), []byte("2"), "a")), `{"a":2}`},
		{"delete first", string(rawjson.Delete([]byte(`{"a":1,"b":2}`), "a")), `{"b":2}`},
		{"delete last", string(rawjson.Delete([]byte(`{"a":1, "b":{"c":2}}`), "b")), `{"a":1}`},
		{"delete nested", string(rawjson.Delete([]byte(`{"b":{"c":2}}`), "b", "c")), `{"b":{}}`},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, test.got, test.want)
		}
	}
}

// FuzzScan checks that any input is survived, and that a valid object reads as encoding/json reads it.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{`{}`, `{"a":[1,"]",{"b":null}] , "\u0063":"\\\""}`, `{"a":`, `["x",]`, `{"a":"\`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		set, deleted := rawjson.Set(data, []byte("1"), "a", "b"), rawjson.Delete(data, "a")
		for element := range rawjson.Elements(data) {
			rawjson.Text(element)
		}
		var want map[string]json.RawMessage
		if !jsontext.Value(data).IsValid() || json.Unmarshal(data, &want) != nil {
			return
		}
		count := 0
		for member := range rawjson.Members(data) {
			if count++; !bytes.Equal(member.Value, want[string(member.Name)]) {
				t.Errorf("member %q is %s, want %s", member.Name, member.Value, want[string(member.Name)])
			}
		}
		if count != len(want) {
			t.Errorf("%d members, want %d", count, len(want))
		}
		if !json.Valid(set) || string(rawjson.Get(set, "a", "b")) != "1" || !json.Valid(deleted) || rawjson.Get(deleted, "a") != nil {
			t.Errorf("Set gave %s and Delete gave %s", set, deleted)
		}
	})
}
