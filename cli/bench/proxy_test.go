//go:build bench

package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// TestProxy measures mcp-proxy beside `cat` on both sides of the same server and
// beside a relay that makes only the system calls that a gate needs, and what having a secret to keep from the model adds to a call.
func TestProxy(t *testing.T) {
	r := rig.New(t, fmt.Sprintf(`
secrets: token: env: "TOKEN"
servers: up: {command: "mcpbench", args: ["upstream"]}
agents: nova: {servers: up: env: TOKEN: secret: "token", %[1]s}
agents: bare: {servers: up: {}, %[1]s}`, twentyRules("up")))
	r.Env = append(r.Env, "TOKEN=0b7c1e5a9d3f4862b7c1e5a9d3f48620")
	r.Apply()
	proxy := func(agent string, flags ...string) func() figures {
		return mcpbench(t, r.Env, slices.Concat([]string{"stdio"}, flags, []string{"--", "duduclaw", "mcp-proxy", "--agent", agent, "--server", "up"})...)
	}
	files := filepath.Join(r.Home, "agents", "nova")
	relay := mcpbench(t, r.Env, "stdio", "--", "mcpbench", "relay", "--stat", filepath.Join(files, "policy.json"), "--stat", filepath.Join(files, "secrets.age"),
		"--log", filepath.Join(t.TempDir(), "log"), "--", "mcpbench", "upstream")
	all := interleave(mcpbench(t, r.Env, "stdio", "--", "sh", "-c", "cat | mcpbench upstream | cat"), relay, proxy("nova"))
	cat, ours := all[0], all[2]

	fmt.Printf("\n%-14s%10s%10s%10s%11s\n", "", "p50 µs", "calls/s", "1 MiB ms", "16 MiB ms")
	for i, name := range []string{"cat", "bare relay", "duduclaw"} {
		fmt.Printf("%-14s%10.0f%10.0f%10.1f%11.0f\n", name, all[i]["seq_p50_us"], all[i]["conc32_per_s"], all[i]["blob1_p50_us"]/1000, all[i]["blob16_p50_us"]/1000)
	}
	report("Proxy, stdio to stdio",
		target{"p50 µs", ours["seq_p50_us"], 1.4 * cat["seq_p50_us"], false, "1.4 × cat"},
		target{"calls/s, 32 in flight", ours["conc32_per_s"], cat["conc32_per_s"] / 2, true, "half of cat"},
		target{"1 MiB ms", ours["blob1_p50_us"] / 1000, 2.5 * cat["blob1_p50_us"] / 1000, false, "2.5 × cat"},
		target{"16 MiB ms", ours["blob16_p50_us"] / 1000, 2.5 * cat["blob16_p50_us"] / 1000, false, "2.5 × cat"},
	)

	// A tenth is less than one round differs from the next, so these get more rounds, and shorter ones.
	brief := []string{"--starts", "1", "--calls", "2000", "--big", "2"}
	all = interleaveFor(5**rounds, proxy("nova", brief...), proxy("bare", brief...))
	ours, bare := all[0], all[1]
	report("The always-on redaction",
		target{"p50 µs", ours["seq_p50_us"], 1.1 * bare["seq_p50_us"], false, "1.1 × an agent with no secret"},
		target{"1 MiB ms", ours["blob1_p50_us"] / 1000, 1.1 * bare["blob1_p50_us"] / 1000, false, "1.1 × an agent with no secret"},
	)
}
