//go:build bench && unix

package bench

import (
	"fmt"
	"strings"
	"testing"
)

// TestPermissionDiff measures a plan that changes the verdicts of 1,000 agents
// on 500 locked tools. Each agent has a rule of its own, so no two policies are equal.
func TestPermissionDiff(t *testing.T) {
	r := planRig(t, 1000)
	var servers []string
	for server := range 10 {
		var tools []string
		for tool := range 50 {
			tools = append(tools, fmt.Sprintf(`"t%d": {"digest": "sha256:%[1]d"}`, tool))
		}
		servers = append(servers, fmt.Sprintf(`"s%d": {%s}`, server, strings.Join(tools, ",")))
	}
	r.Write("duduclaw.lock", `{"version": 1, "servers": {`+strings.Join(servers, ",")+"}}")
	own := "package acme\n"
	for i := range 1000 {
		own += fmt.Sprintf("agents: a%d: action_rules: own: {tool: \"s%d.t%d\", verdict: %q}\n", i, i%10, i/10%50, []string{"ask", "block"}[i/500])
	}
	r.Write("own.cue", own)
	r.Apply()
	plan := func(guardrails string) func() figures {
		return func() figures {
			r.Write("guardrails.cue", "package acme\n"+guardrails)
			return planTime(t, r.Command("plan"))
		}
	}
	all := interleave(plan(""), plan(`guardrails: all: {effect: "modify", verdict: "ask"}`))
	if output := r.Run("plan"); strings.Count(output, "allow → ask") != 500 {
		t.Fatalf("the plan does not change 500 tools:\n%.2000s", output)
	}
	report("Permission diff, 1,000 agents × 500 tools", target{"plan ms, every verdict changed", all[1]["ms"], 2 * all[0]["ms"], false, "2 × a plan with nothing to change"})
}
