//go:build bench

package bench

import (
	"fmt"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// TestBridge measures mcp-remote-bridge, with rules, the audit log and a bearer
// token on, beside three bridges that have none of those, and beside no bridge.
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
	r.Env = append(r.Env, "TOKEN="+benchToken)
	r.Apply()

	bridge := func(name string, command ...string) contender {
		return contender{name, mcpbench(t, r.Env, append([]string{"stdio", "--phases", phases, "--"}, command...)...)}
	}
	contenders := []contender{
		{"no bridge", mcpbench(t, r.Env, "http", "--phases", phases, "--url", url)},
		bridge("duduclaw", "duduclaw", "mcp-remote-bridge", "--agent", "nova", "--server", "up"),
		bridge("Go SDK", "sdkrelay", url),
		bridge("Go SDK, tuned", "sdkrelay", "-idle", "64", url), // for comparison: the targets are set against peers as they come
		bridge("supergateway", "node", npmScript("supergateway/dist/index.js"), "--streamableHttp", url, "--logLevel", "none"),
		bridge("mcp-remote", "node", npmScript("mcp-remote/dist/proxy.js"), url, "--allow-http", "--transport", "http-only", "--silent"),
	}
	if replyFormat == "json" {
		contenders = append(contenders, bridge("bare relay", bareRelay(r, "--url", url)...))
	}
	all := contest(contenders...)
	direct, ours, sdk, supergateway, mcpRemote := all["no bridge"], all["duduclaw"], all["Go SDK"], all["supergateway"], all["mcp-remote"]

	least := func(name string) float64 { return min(sdk[name], supergateway[name], mcpRemote[name]) }
	targets := []target{
		{"start ms", ours[startMs], mcpRemote[startMs] / 25, false, "1/25 of mcp-remote"},
		{"added p50 µs", ours[p50Us] - direct[p50Us], (least(p50Us) - direct[p50Us]) / 2, false, "half of what the best peer adds"},
		{"calls/s, 32 in flight", ours[callsPerSec], 4 * max(sdk[callsPerSec], supergateway[callsPerSec], mcpRemote[callsPerSec]), true, "4 × best peer"},
		{"CPU µs/call, 32 in flight", ours[cpuUs], least(cpuUs) / 4, false, "1/4 of best peer"},
		{"peak MiB under load", ours[peakMiB], mcpRemote[peakMiB] / 10, false, "1/10 of mcp-remote"},
	}
	if _, measured := ours[largeUs]; measured {
		targets = append(targets, target{"16 MiB ms", ours[largeUs] / 1000, least(largeUs) / 2000, false, "half of best peer"})
	}
	report("Bridge, stdio to HTTP, replies as "+replyFormat, targets...)
}
