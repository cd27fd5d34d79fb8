//go:build bench

package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/cli/rig"
)

var rounds = flag.Int("rounds", 5, "interleaved rounds of each measurement") //nolint:gochecknoglobals // flags are parsed before any test

// figures are measurements by name.
type figures map[string]float64

// interleave measures each contender once a round, and returns their medians in the same order.
func interleave(contenders ...func() figures) []figures { return interleaveFor(*rounds, contenders...) }

func interleaveFor(rounds int, contenders ...func() figures) []figures {
	samples := make([]map[string][]float64, len(contenders))
	for range rounds {
		for i, measure := range contenders {
			if samples[i] == nil {
				samples[i] = map[string][]float64{}
			}
			for name, value := range measure() {
				samples[i][name] = append(samples[i][name], value)
			}
		}
	}
	medians := make([]figures, len(contenders))
	for i := range samples {
		medians[i] = figures{}
		for name, values := range samples[i] {
			slices.Sort(values)
			medians[i][name] = values[len(values)/2]
		}
	}
	return medians
}

// mcpbench is the contender that runs the driver with those arguments.
func mcpbench(t *testing.T, env []string, args ...string) func() figures {
	return mcpbenchBy(t, exec.Command, env, args...)
}

// mcpbenchBy is mcpbench, started in a way of the caller's.
func mcpbenchBy(t *testing.T, command func(string, ...string) *exec.Cmd, env []string, args ...string) func() figures {
	return func() figures {
		t.Helper()
		var stderr strings.Builder
		cmd := command("mcpbench", args...)
		cmd.Env, cmd.Stderr = env, &stderr
		output, err := cmd.Output()
		var report struct {
			Metrics figures `json:"metrics"`
		}
		if err != nil || json.Unmarshal(output, &report) != nil {
			t.Fatalf("mcpbench %q: %v\n%s%s", args, err, output, &stderr)
		}
		return report.Metrics
	}
}

// startUpstream starts mcpbench's server on loopback, and returns its URL.
func startUpstream(t *testing.T, flags ...string) string {
	upstream := rig.Start(t, exec.Command("mcpbench", append([]string{"upstream", "--listen", "127.0.0.1:0"}, flags...)...))
	rig.Eventually(t, "the upstream listens", func() bool { return strings.HasSuffix(upstream.Output.String(), "\n") })
	return strings.TrimSpace(upstream.Output.String())
}

// twentyRules are action rules of every kind for a server, none of which stops mcpbench.
func twentyRules(server string) string {
	rules := fmt.Sprintf(`action_rules: {
		ask_to_delete: {effect: "delete", verdict: "ask"}
		no_buying: {effect: "purchase", verdict: "block"}
		ask_to_send: {effect: "send", verdict: "ask"}
		no_secrets: {tool: "%[1]s.echo", when: {field: "text", op: "contains", value: "forbidden"}, verdict: "block"}
	`, server)
	for i := range 8 {
		rules += fmt.Sprintf("exact%[2]d: {tool: \"%[1]s.admin%[2]d\", verdict: \"block\"}\npattern%[2]d: {tool: \"%[1]s.bulk%[2]d_*\", verdict: \"ask\"}\n", server, i)
	}
	return rules + "}"
}

// A target is one figure of ours beside the bound that it should keep.
type target struct {
	what        string
	ours, bound float64
	atLeast     bool   // the bound is a floor
	basis       string // where the bound comes from
}

// report prints the targets, and whether each is met.
func report(title string, targets ...target) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\tours\ttarget\t\t\n", title)
	for _, row := range targets {
		sign, outcome := "≤", "met"
		if row.atLeast {
			sign = "≥"
		}
		if row.ours != row.bound && row.ours > row.bound != row.atLeast {
			outcome = "MISSED"
		}
		fmt.Fprintf(table, "  %s\t%.2f\t%s %.2f\t%s\t%s\n", row.what, row.ours, sign, row.bound, outcome, row.basis)
	}
	table.Flush()
}
