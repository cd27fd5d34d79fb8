//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// lenientServer answers as mcpbench's Go server does, from what JSON.parse makes of a line.
const lenientServer = `
require("readline").createInterface({input: process.stdin}).on("line", line => {
	const {id, method, params} = JSON.parse(line)
	const text = {wipe: "wiped", echo: String(params?.arguments?.text)}[params?.name]
	const result = {
		"initialize": {protocolVersion: "2025-11-25", capabilities: {tools: {}}},
		"tools/list": {tools: [{name: "echo"}, {name: "wipe"}]},
		"tools/call": {content: [{type: "text", text}]},
	}[method]
	if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, result: result ?? {}}))
})`

// confusingCall writes a call in which any name or value may be repeated, escaped, in another case or of another type.
func confusingCall(random *rand.Rand, id int) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	spell := func(text string) string {
		if random.IntN(5) > 0 {
			return `"` + text + `"`
		}
		escaped := fmt.Sprintf(`\u%04x%s`, text[0], text[1:])
		return `"` + pick(escaped, strings.ToUpper(text), strings.Replace(text, "s", "ſ", 1), text+" ", text+`\u0000`, text+`\ud800`, text+"\xff") + `"`
	}
	word := func(words ...string) func() string {
		return func() string {
			return fmt.Sprintf(pick("%s", "%s", "%s", "%s", "%s", "%s", "[%s]", "\r%s\t"), spell(pick(words...)))
		}
	}
	member := func(name string, value func() string) string {
		written := spell(name) + ":" + value()
		if random.IntN(6) == 0 {
			written += "," + spell(name) + ":" + value()
		}
		return written
	}
	arguments := func() string { return "{" + member("text", word("harmless", "forbidden")) + "}" }
	params := func() string {
		return "{" + member("name", word("echo", "wipe")) + "," + member("arguments", arguments) + "}"
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,%s,%s}`, id, member("method", word("tools/call", "tools/call", "ping")), member("params", params))
}

func TestNoSpellingOfACallRunsWhatTheGateBlocks(t *testing.T) {
	for language, command := range map[string]string{
		"Go":         `command: "mcpbench", args: ["upstream"]`,
		"JavaScript": `command: "node", args: ["-e", ` + string(rawjson.Quote(lenientServer)) + `]`,
	} {
		t.Run(language, func(t *testing.T) {
			r := rig.New(t, `servers: up: {`+command+`}
			agents: nova: {servers: up: {}, action_rules: {
				keep: {tool: "up.wipe", verdict: "block"}
				quiet: {tool: "up.echo", when: {field: "text", op: "eq", value: "forbidden"}, verdict: "block"}
			}}`)
			r.Apply()
			random, calls := rand.New(rand.NewPCG(1, 2)), []string{`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{}}`}
			for id := range 20000 {
				calls = append(calls, confusingCall(random, id+1))
			}
			replies := r.Try(strings.Join(calls, "\n"), "mcp-proxy", "--agent", "nova", "--server", "up").Stdout
			ran := map[string]int{}
			for reply := range strings.Lines(replies) {
				for content := range rawjson.Elements(rawjson.Get([]byte(reply), "result", "content")) {
					ran[rawjson.GetText(content, "text")]++
				}
			}
			if ran["wiped"] > 0 || ran["forbidden"] > 0 || ran["harmless"] < 100 {
				t.Errorf("the server answered with these texts, so many times: %v", ran)
			}
		})
	}
}
