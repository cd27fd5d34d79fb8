//go:build bench && linux

package bench

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"text/tabwriter"
)

var shrink = flag.Int("shrink", 1, "divide the large sizes of TestSizes by this") //nolint:gochecknoglobals // flags are parsed before any test

// TestSizes times each command, route and console page once at a small and at a large size. Each subtest runs alone too.
// Growth is linear or better if a cost at the full size is at most ten times that with -shrink 10.
func TestSizes(t *testing.T) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	for _, dimension := range []struct {
		name, unit   string
		small, large int
		measure      func(*sizeRun, int)
	}{
		{"config", "agents, not applied", 1, 10_000, sizeConfig},
		{"agents", "agents", 1, 10_000, sizeAgents},
		{"subscriptions", "agents with a subscription each", 1, 2500, sizeSubscriptions}, // each takes two sockets at either end
		{"tools", "tools", 5, 5000, sizeTools},
		{"results", "bytes in a result, under OAuth", 100, 16 << 20, sizeResults},
		{"records", "events, audit lines and pieces of work", 100, 1_000_000, sizeRecords},
	} {
		small, large := new(sizeRun), new(sizeRun)
		t.Run(dimension.name, func(t *testing.T) {
			small.t, large.t = t, t
			dimension.measure(small, dimension.small)
			dimension.measure(large, dimension.large / *shrink)
		})
		if len(large.rows) > 0 { // what was measured before a failure too
			fmt.Fprintf(table, "\t\t\t\t\n%d and %d %s\tsmall ms\tlarge ms\tCPU ms\tpeak MiB\n", dimension.small, dimension.large / *shrink, dimension.unit)
		}
		for i, row := range large.rows {
			fmt.Fprintf(table, "  %s\t%.0f\t%.0f\t%.0f\t%s\n", row.what, small.rows[i].cost["ms"], row.cost["ms"], row.cost["cpu"], notableMemory(row.cost["MiB"]))
		}
	}
}

// notableMemory is empty for a peak that is mostly the program itself.
func notableMemory(mebibytes float64) string {
	if mebibytes < 50 {
		return ""
	}
	return fmt.Sprintf("%.0f", mebibytes)
}
