//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"duduclaw.dev/duduclaw/cli/rig"
	"duduclaw.dev/duduclaw/runtime/watch"
)

// TestWatch measures the time from saving a file until a running proxy enforces the change.
func TestWatch(t *testing.T) {
	config := func(verdict string) string {
		text := `servers: up: {command: "mcpbench", args: ["upstream"]}` + "\n"
		for i := range 10 {
			text += fmt.Sprintf("agents: a%d: {servers: up: {}, %s}\n", i, twentyRules("up"))
		}
		return text + fmt.Sprintf(`agents: a0: action_rules: flip: {tool: "up.echo", verdict: %q}`, verdict)
	}
	r := rig.New(t, config("allow"))
	serve := r.Start("serve")
	rig.Eventually(t, "it serves", func() bool { return strings.Contains(serve.Output.String(), "serving") })
	proxy := &mcp.CommandTransport{Command: r.Command("mcp-proxy", "--agent", "a0", "--server", "up")}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "bench", Version: "1"}, nil).Connect(t.Context(), proxy, nil)
	r.Check(err)
	defer session.Close()
	passes := func() bool {
		_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: map[string]any{"text": "x"}})
		return err == nil
	}
	rig.Eventually(t, "a call passes", passes)

	var times []float64
	for range *rounds {
		for _, verdict := range []string{"block", "allow"} {
			time.Sleep(3 * watch.QuietPeriod)
			r.SetConfig(config(verdict))
			saved := time.Now()
			for ; passes() != (verdict == "allow"); time.Sleep(time.Millisecond) {
				if time.Since(saved) > rig.Patience {
					t.Fatalf("the verdict never became %s", verdict)
				}
			}
			times = append(times, time.Since(saved).Seconds()*1000)
		}
	}
	slices.Sort(times)
	report("Watcher, 10 agents",
		target{"file saved to rule enforced, ms", times[len(times)/2], float64(watch.QuietPeriod.Milliseconds() + 50), false, "the quiet period + 50 ms"})
}
