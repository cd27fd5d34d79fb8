package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema/policy"
)

func TestOperators(t *testing.T) {
	for _, test := range []struct {
		op, value, arguments string
		want                 policy.Truth
	}{
		{"eq", `"a"`, `{"f":"\u0061"}`, "true"},
		{"eq", `"a"`, `{}`, "false"},
		{"eq", `"a"`, ``, "false"},
		{"eq", `"a"`, `{"f":["a"]}`, "unknown"},
		{"eq", `"a"`, `{"f":null}`, "unknown"},
		{"eq", `"a"`, `{"F":"a"}`, "unknown"},
		{"eq", `"a"`, `{"f":"a","F":"b"}`, "unknown"},
		{"eq", `true`, `{"f":false}`, "false"},
		{"eq", `10`, `{"f":1.0e1}`, "true"},
		{"eq", `0.1`, `{"f":0.10}`, "true"},
		{"eq", `9007199254740993`, `{"f":9007199254740992}`, "false"},
		{"eq", `9007199254740993`, `{"f":9007199254740993}`, "true"},
		{"eq", `5`, `{"f":5.0000000000000000001}`, "unknown"},
		{"eq", `{"a":[1],"b":2}`, `{"f":{"b":2,"a":[1.0]}}`, "true"},
		{"eq", `{"a":1}`, `{"f":{"a":1,"b":2}}`, "false"},
		{"neq", `"a"`, `{"f":"b"}`, "true"},
		{"neq", `"a"`, `{}`, "unknown"},
		{"in", `["a",1]`, `{"f":1}`, "true"},
		{"in", `["a",1]`, `{"f":"b"}`, "false"},
		{"in", `["a"]`, `{"f":1}`, "unknown"},
		{"not_in", `["a"]`, `{"f":"a"}`, "false"},
		{"not_in", `["a"]`, `{}`, "unknown"},
		{"gt", `5`, `{"f":5}`, "false"},
		{"gte", `5`, `{"f":5}`, "true"},
		{"lt", `5`, `{"f":-0}`, "true"},
		{"lte", `5`, `{"f":"4"}`, "unknown"},
		{"lt", `5`, `{"f":1e-999999999}`, "unknown"},
		{"gt", `5`, `{"f":1e999999999}`, "unknown"},
		{"gt", `5`, `{"f":` + strings.Repeat("9", 401) + `}`, "unknown"},
		{"contains", `"ell"`, `{"f":"hello"}`, "true"},
		{"contains", `"a"`, `{"f":["b","a"]}`, "true"},
		{"contains", `"a"`, `{"f":["ab"]}`, "false"},
		{"contains", `"a"`, `{"f":7}`, "unknown"},
		{"matches", `"a|b"`, `{"f":"ab"}`, "false"},
		{"matches", `"a+"`, `{"f":"aa"}`, "true"},
		{"matches", `"a"`, `{"f":"a\n"}`, "false"},
		{"matches", `".*drop.*"`, `{"f":"x\ndrop"}`, "unknown"},
		{"under", `"/srv/docs/"`, `{"f":"/srv/docs"}`, "true"},
		{"under", `"/srv/docs"`, `{"f":"/srv//docs/a/../b"}`, "true"},
		{"under", `"/srv/docs"`, `{"f":"/srv/docs/../keys"}`, "false"},
		{"under", `"/srv/docs"`, `{"f":"/srv/docs-old"}`, "false"},
		{"under", `"/"`, `{"f":"/../etc"}`, "true"},
		{"under", `"/srv/docs"`, `{"f":"docs/a"}`, "unknown"},
	} {
		matcher, err := condition(t, fmt.Sprintf(`{"field":"f","op":%q,"value":%s}`, test.op, test.value)).Compile()
		if err != nil {
			t.Fatal(err)
		}
		if got := matcher.Match([]byte(test.arguments)); got != test.want {
			t.Errorf("f %s %s over %s is %s, want %s", test.op, test.value, test.arguments, got, test.want)
		}
	}
}

func TestGroups(t *testing.T) {
	const yes, no, maybe = `{"field":"a.b","op":"eq","value":1}`, `{"field":"a.b","op":"eq","value":2}`, `{"field":"a.b.c","op":"eq","value":1}`
	for text, want := range map[string]policy.Truth{
		`{"all":[` + yes + `,` + yes + `]}`:   "true",
		`{"all":[` + maybe + `,` + yes + `]}`: "unknown",
		`{"all":[` + maybe + `,` + no + `]}`:  "false",
		`{"any":[` + maybe + `,` + yes + `]}`: "true",
		`{"any":[` + no + `,` + maybe + `]}`:  "unknown",
		`{"any":[` + no + `,` + no + `]}`:     "false",
	} {
		matcher, err := condition(t, text).Compile()
		if err != nil {
			t.Fatal(err)
		}
		if got := matcher.Match([]byte(`{"a":{"b":1}}`)); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}

// FuzzCondition checks that a condition and its contradiction never both hold.
func FuzzCondition(f *testing.F) {
	f.Add(`{"field":"f","op":"eq","value":[1,{"a":"b"}]}`, `{"f":[1.0,{"a":"b"}]}`)
	f.Add(`{"field":"f.g","op":"lt","value":1e3}`, `{"f":{"g":-5e-324}}`)
	f.Add(`{"field":"f","op":"in","value":["a",null]}`, `{"f":null}`)
	f.Fuzz(func(t *testing.T, text, arguments string) {
		var c policy.Condition
		if json.Unmarshal([]byte(text), &c) != nil {
			return
		}
		matcher, err := c.Compile()
		if err != nil {
			return
		}
		truth := matcher.Match([]byte(arguments))
		c.Op = map[policy.Op]policy.Op{"eq": "neq", "in": "not_in", "lt": "gte", "gt": "lte"}[c.Op]
		if opposite, err := c.Compile(); err == nil && c.Op != "" && truth == policy.True && opposite.Match([]byte(arguments)) != policy.False {
			t.Errorf("%s holds over %s, and its opposite is not false", text, arguments)
		}
	})
}
