//go:build bench

package bench

import (
	"fmt"
	"os/exec"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// TestGateway measures http-server, with rules, the audit log, a key and its
// buckets on, beside two gateways that have none of those, and beside no gateway.
func TestGateway(t *testing.T) {
	r := rig.New(t, fmt.Sprintf(`
secrets: key: env: "KEY"
servers: up: {command: "mcpbench", args: ["upstream"]}
agents: nova: {servers: up: {}, %s}
keys: bench: {secret: "key", agent: "nova", rate: {requests: 1000000000, read: 1000000000, write: 1000000000}}`, twentyRules("up")))
	r.Env = append(r.Env, "KEY="+benchToken)
	r.Apply()

	gateway := func(name string, start func(string, ...string) *exec.Cmd, phases, url string, args ...string) contender {
		return contender{name, mcpbenchBy(t, start, r.Env, append([]string{"http", "--phases", phases, "--url", url}, args...)...)}
	}
	address := rig.FreeAddress(t)
	contenders := []contender{
		gateway("no gateway", exec.Command, "echo,blob", startUpstream(t)),
		gateway("duduclaw", exec.Command, "echo,blob", "http://"+address+"/mcp/servers/up", "--header", "Authorization: Bearer "+benchToken,
			"--", "duduclaw", "http-server", "--bind", address),
	}
	// A peer listens on every interface, so they run only where they can have a network of their own.
	if err := rig.Apart("true").Run(); err != nil {
		t.Logf("the peers are left out, as there is no network namespace for them: %v", err)
	} else {
		const url = "http://127.0.0.1:9200/mcp"
		contenders = append(contenders,
			gateway("supergateway", rig.Apart, "echo,blob", url, "--", "node", npmScript("supergateway/dist/index.js"),
				"--stdio", "mcpbench upstream", "--outputTransport", "streamableHttp", "--stateful", "--port", "9200", "--logLevel", "none"),
			gateway("mcp-proxy", rig.Apart, "echo", url, "--", "node", npmScript("mcp-proxy/dist/bin/mcp-proxy.mjs"), // it fails on 16 MiB
				"--host", "127.0.0.1", "--port", "9200", "--", "mcpbench", "upstream"),
		)
	}
	all := contest(contenders...)
	none, ours := all["no gateway"], all["duduclaw"]
	targets := []target{
		{"p50 µs", ours[p50Us], 1.7 * none[p50Us], false, "1.7 × no gateway"},
		{"calls/s, 32 clients", ours[callsPerSec], 0.7 * none[callsPerSec], true, "0.7 × no gateway"},
		{"16 MiB ms", ours[largeUs] / 1000, 2.5 * none[largeUs] / 1000, false, "2.5 × no gateway"},
	}
	if peer, measured := all["supergateway"]; measured {
		targets = append(targets, target{"CPU µs/call, 32 clients", ours[cpuUs], peer[cpuUs] / 6, false, "1/6 of supergateway"})
	}
	report("Gateway, HTTP to stdio", targets...)
}
