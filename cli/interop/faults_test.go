//go:build interop

package interop

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/cli/rig"
)

// TestBridgeFaults gives the bridge mcpbench's bad day.
func TestBridgeFaults(t *testing.T) {
	r := rig.New(t, `
servers: up: url: string @tag(url)
agents: nova: servers: up: {}`)
	const wrapper = `duduclaw apply --auto-approve -t url="$0" >&2 </dev/null && exec duduclaw mcp-remote-bridge --agent nova --server up`
	cmd := exec.Command("mcpbench", "faults", "--timeout", rig.Patience.String(), "--", "sh", "-c", wrapper, "{url}")
	cmd.Dir, cmd.Env = r.Config, r.Env
	output, err := cmd.CombinedOutput()
	var verdicts []struct {
		Scenario, Outcome, Detail, Exit string
		Deliveries                      int
		NextCalls                       []string `json:"next_calls"`
		Strays                          []string `json:"stray_lines"`
	}
	if err != nil || json.Unmarshal(output, &verdicts, json.MatchCaseInsensitiveNames(true)) != nil || len(verdicts) != 10 {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, got := range verdicts {
		right := got.Outcome == "ok" && got.Deliveries <= 1
		switch got.Scenario {
		case "sse_cut", "html_502":
			right = got.Outcome == "error" && got.Deliveries == 1 && strings.Contains(got.Detail, "outcome is unknown") && !strings.Contains(got.Detail, "<")
		case "garbage_line":
			right = right && len(got.Strays) == 1 && strings.Contains(got.Strays[0], "-32700")
			got.Strays = nil
		}
		survives := got.Exit == "" && slices.Equal(got.NextCalls, []string{"ok"})
		if got.Scenario == "stdin_close" {
			survives = got.Exit == "exit status 0"
		}
		if summary := fmt.Sprintf("%+v", got); right && survives && got.Strays == nil {
			t.Log(summary)
		} else {
			t.Error(summary)
		}
	}
}
