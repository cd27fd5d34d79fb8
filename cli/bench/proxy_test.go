//go:build bench

package bench

import (
	"fmt"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// proxyRig has the same server for nova, who has a secret to keep from its model, and for bare, who has none.
func proxyRig(t *testing.T) *rig.Rig {
	r := rig.New(t, fmt.Sprintf(`
secrets: token: env: "TOKEN"
servers: up: {command: "mcpbench", args: ["upstream"]}
agents: nova: {servers: up: env: TOKEN: secret: "token", %[1]s}
agents: bare: {servers: up: {}, %[1]s}`, twentyRules("up")))
	r.Env = append(r.Env, "TOKEN="+benchToken)
	r.Apply()
	return r
}

// TestProxy measures mcp-proxy beside `cat` on both sides of the same server.
func TestProxy(t *testing.T) {
	r := proxyRig(t)
	proxy := func(name string, command ...string) contender {
		return contender{name, mcpbench(t, r.Env, append([]string{"stdio", "--"}, command...)...)}
	}
	all := contest(
		proxy("cat", "sh", "-c", "cat | mcpbench upstream | cat"),
		proxy("bare relay", bareRelay(r, "--", "mcpbench", "upstream")...),
		proxy("duduclaw", "duduclaw", "mcp-proxy", "--agent", "nova", "--server", "up"),
		proxy("Go SDK", "sdkrelay", "mcpbench", "upstream"),
	)
	cat, ours := all["cat"], all["duduclaw"]
	report("Proxy, stdio to stdio",
		target{"p50 µs", ours[p50Us], 1.4 * cat[p50Us], false, "1.4 × cat"},
		target{"calls/s, 32 in flight", ours[callsPerSec], cat[callsPerSec] / 2, true, "half of cat"},
		target{"1 MiB ms", ours[oneMiBUs] / 1000, 2.5 * cat[oneMiBUs] / 1000, false, "2.5 × cat"},
		target{"16 MiB ms", ours[largeUs] / 1000, 2.5 * cat[largeUs] / 1000, false, "2.5 × cat"},
	)
}

// TestRedaction measures what the always-on redaction adds to the quickest kind of call.
func TestRedaction(t *testing.T) {
	r := proxyRig(t)
	proxy := func(agent string) func() figures {
		return mcpbench(t, r.Env, "stdio", "--starts", "1", "--calls", "2000", "--big", "2", "--", "duduclaw", "mcp-proxy", "--agent", agent, "--server", "up")
	}
	// A tenth is less than one round differs from the next, so there are more rounds, and shorter ones.
	all := interleaveFor(5**rounds, proxy("nova"), proxy("bare"))
	ours, bare := all[0], all[1]
	report("The always-on redaction",
		target{"p50 µs", ours[p50Us], 1.1 * bare[p50Us], false, "1.1 × an agent with no secret"},
		target{"1 MiB ms", ours[oneMiBUs] / 1000, 1.1 * bare[oneMiBUs] / 1000, false, "1.1 × an agent with no secret"},
	)
}
