package remote_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/bridge/remote"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const annotated = `{"properties":{
	"text":{"type":["string","null"],"x-mcp-header":"Text"},
	"deep":{"properties":{"n":{"type":"integer","x-mcp-header":"N"}}},
	"flag":{"type":"boolean","x-mcp-header":"Flag"},
	"x-mcp-header":{"type":"object","default":{"x-mcp-header":""}}}}`

func modernParams(name, arguments string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s,%s}`, name, arguments, modernMeta)
}

func TestMirroredHeaders(t *testing.T) {
	for kind, method := range map[string]string{"tools": toolsCall, "events": "events/poll"} {
		handlers := script{
			kind + "/list": func(x exchange) { x.result(`{"` + kind + `":[{"name":"é","inputSchema":` + annotated + `}]}`) },
			method: func(x exchange) {
				for _, err := range []error{remote.CheckMirrored(x.Request.Header, x.message), remote.CheckMirroredParams(x.Request.Header, x.message, []byte(annotated))} {
					if err != nil {
						x.answer(400, "application/json", string(wire.NewError(nil, err).Bytes()))
						return
					}
				}
				x.result("{}")
			},
		}
		run(t, kind, handlers, func(f *fixture) {
			for _, arguments := range []string{
				`{"text":"plain text","deep":{"n":4.2e1},"flag":false}`, // turned away at first, as nothing was listed
				`{"text":" padded "}`, `{"text":"a\nb"}`, `{"text":"=?base64?literal?="}`, `{"text":null}`,
			} {
				f.succeeds(f.ask(method, modernParams("é", arguments)))
			}
			f.equal(f.headers(kind+"/list", "Mcp-Method")+f.headers(kind+"/list", "Mcp-Protocol-Version"), kind+"/list2026-07-28")
			f.equal(f.requests(method)[0].get("Mcp-Name"), "=?base64?w6k=?=")
			f.equal(f.headers(method, "Mcp-Param-Text"), "|plain text|=?base64?IHBhZGRlZCA=?=|=?base64?YQpi?=|=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=|")
			f.equal(f.headers(method, "Mcp-Param-N"), "|42||||")
			f.equal(f.headers(method, "Mcp-Param-Flag"), "|false||||")
		})
	}
	run(t, "a mismatch that listing does not cure is passed on", script{
		toolsCall: func(x exchange) { x.answer(400, "application/json", `{"error":{"code":-32020,"message":"no"}}`) },
	}, func(f *fixture) {
		f.equal(f.ask(toolsCall, modernParams("a", "{}")).Code(), wire.CodeHeaderMismatch)
		f.equal(len(f.requests(toolsCall)), 1)
	})
	run(t, "a resource is named by its URI", nil, func(f *fixture) {
		f.succeeds(f.ask(wire.MethodReadResource, `{"uri":"file:///a",`+modernMeta+`}`))
		f.equal(f.headers(wire.MethodReadResource, "Mcp-Name"), "file:///a")
	})
}

func TestInvalidAnnotationsHideATool(t *testing.T) {
	const valid = `{"type":"string","x-mcp-header":"A"}`
	var many string
	for i := range 100 {
		many += fmt.Sprintf(`"p%[1]d":{"type":"string","x-mcp-header":"P%[1]d"},`, i)
	}
	for name, inputSchema := range map[string]string{
		"empty":    `{"properties":{"a":{"type":"string","x-mcp-header":""}}}`,
		"no token": `{"properties":{"a":{"type":"string","x-mcp-header":"a b"}}}`,
		"number":   `{"properties":{"a":{"type":"number","x-mcp-header":"A"}}}`,
		"twice":    `{"properties":{"a":` + valid + `,"b":{"type":"string","x-mcp-header":"a"}}}`,
		"items":    `{"properties":{"a":{"items":` + valid + `}}}`,
		"anyOf":    `{"anyOf":[{"properties":{"a":` + valid + `}}]}`,
		"$defs":    `{"$defs":{"a":` + valid + `}}`,
		"root":     valid,
		"too deep": strings.Repeat(`{"properties":{"a":`, 65) + valid + strings.Repeat("}}", 65),
		"too many": `{"properties":{` + many + `"a":` + valid + `}}`,
	} {
		run(t, name, script{wire.MethodListTools: func(x exchange) {
			x.result(`{"tools":[{"name":"bad","inputSchema":` + inputSchema + `},{"name":"good"}]}`)
		}}, func(f *fixture) {
			f.equal(string(rawjson.Get(f.ask(wire.MethodListTools, "{"+modernMeta+"}").Result, "tools")), `[{"name":"good"}]`)
		})
	}
}

func TestCheckMirrored(t *testing.T) {
	request := wire.NewRequest(toolsCall, []byte(modernParams("a", `{"deep":{"n":42}}`)))
	for _, test := range []struct {
		name   string
		values []string
		passes bool
	}{
		{"Mcp-Name", []string{"=?base64?YQ==?="}, true},
		{"Mcp-Param-N", []string{"42.0"}, true},
		{"Mcp-Method", []string{"ping"}, false},
		{"Mcp-Name", []string{"a", "b"}, false},
		{"Mcp-Name", nil, false},
		{"Mcp-Param-N", []string{"43"}, false},
		{"Mcp-Param-N", nil, false},
		{"Mcp-Param-Text", []string{""}, false},
	} {
		header := http.Header{"Mcp-Method": {toolsCall}, "Mcp-Name": {"a"}, "Mcp-Param-N": {"42"}}
		header[test.name] = test.values
		if passes := remote.CheckMirrored(header, request) == nil && remote.CheckMirroredParams(header, request, []byte(annotated)) == nil; passes != test.passes {
			t.Errorf("%s: %q passes: %t", test.name, test.values, passes)
		}
	}
}
