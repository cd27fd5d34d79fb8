package wire_test

import (
	"encoding/json"
	"testing"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

func refusedMessages() map[string]int {
	return map[string]int{
		`not JSON`: wire.CodeParse,
		`{"jsonrpc":"2.0","id":1,"method":"ping"} {"jsonrpc":"2.0","id":2,"method":"ping"}`:    wire.CodeParse,
		`[{"jsonrpc":"2.0","id":1,"method":"ping"}]`:                                           wire.CodeInvalidRequest,
		`{"id":1,"method":"ping"}`:                                                             wire.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":null,"method":"tools/call"}`:                                    wire.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":1,"method":["tools/call"]}`:                                     wire.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":1,"method":["tools/call"],"result":{}}`:                         wire.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","method":"","result":{}}`:               wire.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":1,"Method":"tools/call","result":{}}`:                           wire.CodeRefused,
		`{"jsonrpc":"2.0","id":1,"method":"ping","METHOD":"tools/call"}`:                       wire.CodeRefused,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","n\u0061me":"b"}}`: wire.CodeRefused,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","Name":"b"}}`:      wire.CodeRefused,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a"},"paramſ":{}}`:     wire.CodeRefused,
		`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a\ud800"}}`:           wire.CodeRefused,
	}
}

func TestParseStrictRefuses(t *testing.T) {
	for text, code := range refusedMessages() {
		if _, refusal := wire.ParseStrict([]byte(text)); refusal == nil || refusal.Code() != code || !json.Valid(refusal.Bytes()) {
			t.Errorf("%s: got %+v, want error %d", text, refusal, code)
		}
	}
}

// FuzzParseStrict checks that whatever is let through names the same method and
// tool to us, to a Go server (which folds case) and to a JavaScript one (which
// keeps the last of a repeated name).
func FuzzParseStrict(f *testing.F) {
	for text := range refusedMessages() {
		f.Add([]byte(text))
	}
	f.Add([]byte(`{"jsonrpc":"2.0","id":9007199254740993,"method":"tools\/call","params":{"name":"\u0061","arguments":{"n":1}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, refusal := wire.ParseStrict(data)
		if refusal != nil {
			return
		}
		var asGo struct {
			Method string
			Params struct{ Name string }
		}
		var asJS map[string]any
		_, _ = json.Unmarshal(m.Bytes(), &asGo), json.Unmarshal(m.Bytes(), &asJS) // members of other types are skipped
		params, _ := asJS["params"].(map[string]any)
		jsMethod, _ := asJS["method"].(string)
		jsTool, _ := params["name"].(string)
		tool := rawjson.GetText(m.Params, "name")
		if asGo.Method != m.Method || jsMethod != m.Method || m.Method != "" && (asGo.Params.Name != tool || jsTool != tool) {
			t.Errorf("we read %s %q, Go %s %q, JavaScript %s %q", m.Method, tool, asGo.Method, asGo.Params.Name, jsMethod, jsTool)
		}
	})
}
