package metrics

import (
	"fmt"
	"maps"
	"testing"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

func TestOnlyDeclaredNamesBecomeLabels(t *testing.T) {
	c := counters{calls: map[labels]int64{}}
	c.config.Store(&schema.Config{Agents: map[string]schema.Agent{"nova": {Servers: map[string]schema.Grant{"up": {}}}}})
	for i := range 100 {
		for _, names := range [][2]string{{"nova", "up"}, {"nova", fmt.Sprint(i)}, {fmt.Sprint(i), "up"}} {
			c.count(home.AuditRecord{Event: "third_party_tool_refused", Agent: names[0], Server: names[1], Verdict: "block"})
		}
	}
	const rest = `,verdict="block",outcome="refused"`
	want := map[labels]int64{
		`agent="nova",server="up"` + rest: 100, `agent="nova",server="(undeclared)"` + rest: 100, `agent="(undeclared)",server="(undeclared)"` + rest: 100,
	}
	if !maps.Equal(c.calls, want) {
		t.Errorf("series: %v", c.calls)
	}
}
