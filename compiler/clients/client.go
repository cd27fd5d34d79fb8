// Package clients writes the entries by which an MCP client starts duduclaw,
// and merges them into files that also hold other people's settings.
package clients

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

const (
	callTimeout    = 6 * time.Minute // longer than an approval can take
	startupTimeout = time.Minute     // leaves a launcher such as npx time to fetch its server
)

// A Client is how one kind of MCP client reads its servers.
type Client struct {
	File string // its project file, relative to a workspace

	runtime  schema.Runtime
	format   format
	section  string         // the key that holds the servers
	preamble map[string]any // what else a new file holds
	shape    entry          // what all of its entries have
	lane     string         // the variable of the lane as the client expands it, if it does
}

// An entry is one server. Each client knows some of these fields.
type entry struct {
	Type        string            `json:"type,omitzero"`
	Command     any               `json:"command"`
	Args        []string          `json:"args,omitempty"`
	Env         map[string]string `json:"env,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	EnvVars     []string          `json:"env_vars,omitempty"`
	TimeoutMs   int64             `json:"timeout,omitzero"`
	StartupSec  float64           `json:"startup_timeout_sec,omitzero"`
	ToolSec     float64           `json:"tool_timeout_sec,omitzero"`
}

// For returns the client of a runtime. Claude Desktop has no File, and openai-compat reads none at all.
func For(runtime schema.Runtime) Client {
	const servers, shellLane, editorLane = "mcpServers", "${" + home.EnvLane + ":-}", "${env:" + home.EnvLane + "}"
	client := func(file, section, lane string, shape entry) Client {
		c := Client{File: file, runtime: runtime.OrDefault(), format: jsonFormat{}, section: section, shape: shape, lane: lane}
		if filepath.Ext(file) == ".toml" {
			c.format = tomlFormat{}
		}
		return c
	}
	timeout := callTimeout.Milliseconds()
	switch inSeconds := (entry{StartupSec: startupTimeout.Seconds(), ToolSec: callTimeout.Seconds()}); runtime.OrDefault() {
	case schema.RuntimeClaude:
		return client(".mcp.json", servers, shellLane, entry{Type: "stdio", TimeoutMs: timeout})
	case schema.RuntimeCodex:
		inSeconds.EnvVars = []string{home.EnvLane}
		return client(".codex/config.toml", "mcp_servers", "", inSeconds)
	case schema.RuntimeGemini:
		return client(".gemini/settings.json", servers, shellLane, entry{TimeoutMs: timeout})
	case schema.RuntimeOpencode:
		c := client("opencode.json", "mcp", "{env:"+home.EnvLane+"}", entry{Type: "local", TimeoutMs: timeout})
		c.preamble = map[string]any{"$schema": "https://opencode.ai/config.json"} // which it would insert itself
		return c
	case schema.RuntimeGrok:
		return client(".grok/config.toml", "mcp_servers", shellLane, inSeconds)
	case schema.RuntimeAntigravity:
		return client(".agents/mcp_config.json", servers, "", entry{})
	case schema.RuntimeCursor:
		return client(".cursor/mcp.json", servers, editorLane, entry{Type: "stdio"})
	case schema.RuntimeVSCode:
		return client(".vscode/mcp.json", "servers", editorLane, entry{Type: "stdio"})
	default:
		return client("", servers, "", entry{})
	}
}

// Verbatim is the client with entries that hold nothing to expand.
func (c Client) Verbatim() Client {
	c.lane = ""
	return c
}

// InHome is the format of each .mcp.json in the home: that of Claude Code, which any program can run as it is.
func InHome() Client { return For(schema.RuntimeClaude).Verbatim() }

// Entry gives the entry for a launch, as JSON.
func (c Client) Entry(launch Launch) ([]byte, error) {
	e, env := c.shape, map[string]string{home.EnvHome: launch.Home}
	if c.lane != "" {
		env[home.EnvLane] = c.lane
	}
	if e.Type == "local" {
		e.Command, e.Environment = slices.Concat([]string{launch.Binary}, launch.Args), env
	} else {
		e.Command, e.Args, e.Env = launch.Binary, launch.Args, env
	}
	return json.Marshal(e, json.Deterministic(true))
}

// FileOf is the client file of an agent outside the home, or "" if it has none.
func FileOf(agent schema.Client) (path string, client Client) {
	if client = For(agent.Runtime); agent.Workspace == "" || client.File == "" {
		return agent.ClientFile, client
	}
	return cmp.Or(agent.ClientFile, filepath.Join(agent.Workspace, client.File)), client
}
