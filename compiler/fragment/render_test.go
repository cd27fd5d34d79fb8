package fragment

import (
	"reflect"
	"testing"

	"cuelang.org/go/cue/cuecontext"
	"github.com/go-json-experiment/json"
	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

func TestRenderIsTidy(t *testing.T) {
	got, err := Render("acme", "From a file.", &schema.Config{
		Secrets: map[string]schema.Secret{"token": {}, "host": {Env: "HOST"}},
		Servers: map[string]schema.Server{
			"old-wiki": {Remote: schema.Remote{URL: schema.Value{Text: "https://wiki.example.com/sse"}}, Auth: schema.Auth{OAuth: &schema.OAuth{}}},
			"files": {
				Command: "npx", Args: []schema.Value{{Text: "-y"}, {Secret: "host"}},
				Env: map[string]schema.Value{"_TOKEN": {Secret: "token", Format: "t={}"}},
			},
		},
		Agents: map[string]schema.Agent{"nova": {
			Servers:     map[string]schema.Grant{"files": {}, "old-wiki": {}},
			ActionRules: map[string]policy.Rule{"no": {Verdict: policy.Block, Tool: "files.*"}},
		}},
	})
	const want = `// From a file.

package acme

secrets: {
	host: env: "HOST"
	token: {}
}

servers: {
	files: {
		command: "npx"
		args: ["-y", {secret: "host"}]
		env: "_TOKEN": {secret: "token", format: "t={}"}
	}
	"old-wiki": {url: "https://wiki.example.com/sse", auth: oauth: {}}
}

agents: nova: {
	servers: {files: {}, "old-wiki": {}}
	action_rules: no: {verdict: "block", tool: "files.*"}
}
`
	if err != nil || string(got) != want {
		t.Errorf("got %v\n%s", err, got)
	}
}

func TestTextStaysText(t *testing.T) {
	hostile := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		`\(name)`, `"""`, "a\nname: 1", "#Def", "_hidden", "if", "for", "let", "package", "import", "null", "true", "_|_", "\ufeff", "\x00", "*/",
	}))
	rapid.Check(t, func(t *rapid.T) {
		key, value := norm.NFC.String(hostile.Draw(t, "key")), hostile.Draw(t, "value") // CUE normalises labels
		want := schema.Config{Servers: map[string]schema.Server{"s": {
			Args: []schema.Value{{Text: value}}, Env: map[string]schema.Value{key: {Text: value}},
		}}}
		source, err := Render("acme", hostile.Draw(t, "comment"), &want)
		if err != nil {
			t.Fatal(err)
		}
		data, err := cuecontext.New().CompileBytes(source).MarshalJSON()
		var got schema.Config
		if err != nil || json.Unmarshal(data, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s\nreads as %s, %v", source, data, err)
		}
	})
}
