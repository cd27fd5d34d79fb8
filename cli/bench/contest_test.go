//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"duduclaw.dev/duduclaw/cli/rig"
)

// The figures of mcpbench that have targets.
const (
	startMs     = "start_initialize_ms"
	p50Us       = "seq_p50_us"
	callsPerSec = "conc32_per_s"
	cpuUs       = "conc32_cpu_us_per_call"
	oneMiBUs    = "blob1_p50_us"
	largeUs     = "blob16_p50_us"
	peakMiB     = "peak_rss_mib_after_echo"
)

// benchToken is a bearer token, a key, or a secret to redact.
const benchToken = "0b7c1e5a9d3f4862b7c1e5a9d3f48620"

// A contender is a floor, a peer or duduclaw, and how to measure it once.
type contender struct {
	name    string
	measure func() figures
}

// contest interleaves the contenders, prints their medians, and returns those by name.
func contest(contenders ...contender) map[string]figures {
	measures := make([]func() figures, len(contenders))
	for i, c := range contenders {
		measures[i] = c.measure
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer table.Flush()
	byName := map[string]figures{}
	medians := interleave(measures...)
	fmt.Fprintln(table, "\n\tstart ms\tp50 µs\tcalls/s\tCPU µs\t1 MiB ms\t16 MiB ms\tpeak MiB\t")
	for i, f := range medians {
		byName[contenders[i].name] = f
		row := fmt.Sprintf("%s\t%.1f\t%.0f\t%.0f\t%.0f\t%.1f\t%.0f\t%.0f\t", contenders[i].name, f[startMs], f[p50Us], f[callsPerSec], f[cpuUs], f[oneMiBUs]/1000, f[largeUs]/1000, f[peakMiB])
		cells := strings.Split(row, "\t")
		for j, cell := range cells {
			if cell == "0" || cell == "0.0" { // not measured
				cells[j] = ""
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return byName
}

// bareRelay is the command of a relay that makes only the system calls that a gate needs for nova.
func bareRelay(r *rig.Rig, to ...string) []string {
	files := filepath.Join(r.Home, "agents", "nova")
	return slices.Concat([]string{
		"mcpbench", "relay", "--stat", filepath.Join(files, "policy.json"), "--stat", filepath.Join(files, "secrets.age"),
		"--log", filepath.Join(r.T.TempDir(), "log"),
	}, to)
}

func npmScript(path string) string { return filepath.Join(os.Getenv("NODE_MODULES"), path) }
