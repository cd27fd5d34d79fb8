//go:build bench

package bench

import (
	"fmt"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// TestProxy measures mcp-proxy beside `cat` on both sides of the same server,
// and what having a secret to keep from the model adds to a call.
func TestProxy(t *testing.T) {
	r := rig.New(t, fmt.Sprintf(`
secrets: token: env: "TOKEN"
servers: up: {command: "mcpbench", args: ["upstream"]}
agents: nova: {servers: up: env: TOKEN: secret: "token", %[1]s}
agents: bare: {servers: up: {}, %[1]s}`, twentyRules("up")))
	r.Env = append(r.Env, "TOKEN=0b7c1e5a9d3f4862b7c1e5a9d3f48620")
	r.Apply()
	proxy := func(agent string) func() figures {
		return mcpbench(t, r.Env, "stdio", "--", "duduclaw", "mcp-proxy", "--agent", agent, "--server", "up")
	}
	all := interleave(mcpbench(t, r.Env, "stdio", "--", "sh", "-c", "cat | mcpbench upstream | cat"), proxy("nova"), proxy("bare"))
	cat, ours, bare := all[0], all[1], all[2]
	report("Proxy, stdio to stdio",
		target{"p50 µs", ours["seq_p50_us"], 1.4 * cat["seq_p50_us"], false, "1.4 × cat"},
		target{"calls/s, 32 in flight", ours["conc32_per_s"], cat["conc32_per_s"] / 2, true, "half of cat"},
		target{"1 MiB ms", ours["blob1_p50_us"] / 1000, 2.5 * cat["blob1_p50_us"] / 1000, false, "2.5 × cat"},
		target{"16 MiB ms", ours["blob16_p50_us"] / 1000, 2.5 * cat["blob16_p50_us"] / 1000, false, "2.5 × cat"},
		target{"p50 µs, a secret redacted", ours["seq_p50_us"], 1.1 * bare["seq_p50_us"], false, "1.1 × an agent with no secret"},
		target{"1 MiB ms, a secret redacted", ours["blob1_p50_us"] / 1000, 1.1 * bare["blob1_p50_us"] / 1000, false, "1.1 × an agent with no secret"},
	)
}
