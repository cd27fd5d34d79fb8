//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// TestBridge measures mcp-remote-bridge, with rules, the audit log and a bearer
// token on, beside two bridges that have none of those, and beside no bridge.
func TestBridge(t *testing.T) {
	t.Run("json", func(t *testing.T) { measureBridges(t, "json", "echo,blob") })
	t.Run("sse", func(t *testing.T) { measureBridges(t, "sse", "echo") }) // a peer times out on a 16 MiB event
}

func measureBridges(t *testing.T, replyFormat, phases string) {
	url := startUpstream(t, "--reply", replyFormat)
	r := rig.New(t, fmt.Sprintf(`
secrets: token: env: "TOKEN"
servers: up: {url: %q, auth: bearer: secret: "token"}
agents: nova: {servers: up: {}, %s}`, url, twentyRules("up")))
	r.Env = append(r.Env, "TOKEN=0b7c1e5a9d3f4862b7c1e5a9d3f48620")
	r.Apply()

	bridge := func(command ...string) func() figures {
		return mcpbench(t, r.Env, append([]string{"stdio", "--phases", phases, "--"}, command...)...)
	}
	script := func(path string) string { return filepath.Join(os.Getenv("NODE_MODULES"), path) }
	all := interleave(
		mcpbench(t, r.Env, "http", "--phases", phases, "--url", url),
		bridge("duduclaw", "mcp-remote-bridge", "--agent", "nova", "--server", "up"),
		bridge("node", script("mcp-remote/dist/proxy.js"), url, "--allow-http", "--transport", "http-only", "--silent"),
		bridge("node", script("supergateway/dist/index.js"), "--streamableHttp", url, "--logLevel", "none"),
	)
	direct, ours, mcpRemote, supergateway := all[0], all[1], all[2], all[3]

	const start, p50, rate, cpu, large, peak = "start_initialize_ms", "seq_p50_us", "conc32_per_s", "conc32_cpu_us_per_call", "blob16_p50_us", "peak_rss_mib_after_echo"
	fmt.Printf("\n%-14s%10s%10s%10s%10s%11s%10s\n", "", "start ms", "p50 µs", "calls/s", "CPU µs", "16 MiB ms", "peak MiB")
	for i, name := range []string{"no bridge", "duduclaw", "mcp-remote", "supergateway"} {
		fmt.Printf("%-14s%10.1f%10.0f%10.0f%10.0f%11.0f%10.0f\n", name, all[i][start], all[i][p50], all[i][rate], all[i][cpu], all[i][large]/1000, all[i][peak])
	}
	least := func(name string) float64 { return min(mcpRemote[name], supergateway[name]) }
	targets := []target{
		{"start ms", ours[start], mcpRemote[start] / 25, false, "1/25 of mcp-remote"},
		{"added p50 µs", ours[p50] - direct[p50], (least(p50) - direct[p50]) / 2, false, "half of what the best peer adds"},
		{"calls/s, 32 in flight", ours[rate], 4 * max(mcpRemote[rate], supergateway[rate]), true, "4 × best peer"},
		{"CPU µs/call, 32 in flight", ours[cpu], least(cpu) / 4, false, "1/4 of best peer"},
		{"peak MiB under load", ours[peak], mcpRemote[peak] / 10, false, "1/10 of mcp-remote"},
	}
	if _, measured := ours[large]; measured {
		targets = append(targets, target{"16 MiB ms", ours[large] / 1000, least(large) / 2000, false, "half of best peer"})
	}
	report("Bridge, stdio to HTTP, replies as "+replyFormat, targets...)
}
