//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"duduclaw.dev/duduclaw/cli/rig"
)

// TestGateway measures http-server, with rules, the audit log, a key and its
// buckets on, beside a gateway that has none of those, and beside no gateway.
func TestGateway(t *testing.T) {
	const key = "0b7c1e5a9d3f4862b7c1e5a9d3f48620"
	r := rig.New(t, fmt.Sprintf(`
secrets: key: env: "KEY"
servers: up: {command: "mcpbench", args: ["upstream"]}
agents: nova: {servers: up: {}, %s}
keys: bench: {secret: "key", agent: "nova", rate: {requests: 1000000000, read: 1000000000, write: 1000000000}}`, twentyRules("up")))
	r.Env = append(r.Env, "KEY="+key)
	r.Apply()

	address, phases := rig.FreeAddress(t), []string{"http", "--phases", "echo,blob"}
	contenders := []func() figures{
		mcpbench(t, r.Env, append(phases, "--url", startUpstream(t))...),
		mcpbench(t, r.Env, append(phases, "--url", "http://"+address+"/mcp/servers/up", "--header", "Authorization: Bearer "+key,
			"--", "duduclaw", "http-server", "--bind", address)...),
	}
	names := []string{"no gateway", "duduclaw"}
	// The peer listens on every interface, so it runs only where it can have a network of its own.
	if err := rig.Apart("true").Run(); err != nil {
		t.Logf("supergateway is left out, as there is no network namespace for it: %v", err)
	} else {
		names, contenders = append(names, "supergateway"), append(contenders, mcpbenchBy(t, rig.Apart, r.Env, append(phases, "--url", "http://127.0.0.1:9200/mcp",
			"--", "node", filepath.Join(os.Getenv("NODE_MODULES"), "supergateway/dist/index.js"), "--stdio", "mcpbench upstream",
			"--outputTransport", "streamableHttp", "--stateful", "--port", "9200", "--logLevel", "none")...))
	}
	all := interleave(contenders...)

	const p50, rate, cpu, large = "seq_p50_us", "conc32_per_s", "conc32_cpu_us_per_call", "blob16_p50_us"
	fmt.Printf("\n%-14s%10s%10s%10s%11s\n", "", "p50 µs", "calls/s", "CPU µs", "16 MiB ms")
	for i, name := range names {
		fmt.Printf("%-14s%10.0f%10.0f%10.0f%11.0f\n", name, all[i][p50], all[i][rate], all[i][cpu], all[i][large]/1000)
	}
	none, ours := all[0], all[1]
	targets := []target{
		{"p50 µs", ours[p50], 1.7 * none[p50], false, "1.7 × no gateway"},
		{"calls/s, 32 clients", ours[rate], 0.7 * none[rate], true, "0.7 × no gateway"},
		{"16 MiB ms", ours[large] / 1000, 2.5 * none[large] / 1000, false, "2.5 × no gateway"},
	}
	if len(all) > 2 {
		targets = append(targets, target{"CPU µs/call, 32 clients", ours[cpu], all[2][cpu] / 6, false, "1/6 of supergateway"})
	}
	report("Gateway, HTTP to stdio", targets...)
}
