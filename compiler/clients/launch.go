package clients

import (
	"bytes"
	"fmt"
	"regexp"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// The two names of the command that an entry runs.
const (
	proxyCommand  = "mcp-proxy"
	bridgeCommand = "mcp-remote-bridge"
)

// A Host is the program and the home that entries name, both by absolute path.
type Host struct{ Binary, Home string }

// A Launch is how a client starts one server of one agent.
type Launch struct {
	Host
	Args []string
}

// Launches gives the launch of each server that an agent is granted.
func (h Host) Launches(config *schema.Config, agent string) map[string]Launch {
	grants := config.Agents[agent].Servers
	launches := make(map[string]Launch, len(grants))
	for server := range grants {
		command := proxyCommand
		if config.Servers[server].IsRemote() {
			command = bridgeCommand
		}
		launches[server] = Launch{h, []string{command, "--agent", agent, "--server", server}}
	}
	return launches
}

// Check refuses paths that a client would take for a variable, which no escape prevents in all of them.
func (h Host) Check() error {
	for _, path := range []string{h.Binary, h.Home} {
		if regexp.MustCompile(`\$[{A-Za-z_]|\{(env|file):`).MatchString(path) {
			return fmt.Errorf("MCP clients would expand part of the path %s as a variable; move it to a plainer one", path)
		}
	}
	return nil
}

// Wrote recognises an entry for this home in any client's shape, so that one
// which a crash kept out of the inventory is still known as ours.
func (h Host) Wrote(entry []byte) bool {
	has := func(text string) bool { return bytes.Contains(entry, rawjson.Quote(text)) }
	return has(h.Home) && (has(proxyCommand) || has(bridgeCommand))
}
