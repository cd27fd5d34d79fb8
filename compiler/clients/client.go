// Package clients writes the entries by which an MCP client starts duduclaw,
// and merges them into files that also hold other people's settings.
package clients

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// CallTimeout is how long a client is told to wait for a call: longer than an approval can take.
const CallTimeout = 6 * time.Minute

// A Client is how one kind of MCP client reads its servers.
type Client struct {
	File    string           // its project file, relative to a workspace
	section string           // the key that holds the servers
	entry   func(Launch) any // one server, as a value for the JSON encoder
	format  format
}

// For returns the client of a runtime.
func For(runtime schema.Runtime) (Client, error) {
	switch cmp.Or(runtime, schema.RuntimeClaude) {
	case schema.RuntimeClaude:
		return Claude(), nil
	default:
		return Client{}, fmt.Errorf("duduclaw cannot write the file of runtime %q", runtime)
	}
}

// Claude is Claude Code, whose format is also that of each .mcp.json in the home.
func Claude() Client {
	type entry struct {
		Type    string            `json:"type"`
		Command string            `json:"command"`
		Args    []string          `json:"args"`
		Env     map[string]string `json:"env"`
		Timeout int64             `json:"timeout"`
	}
	return Client{File: ".mcp.json", section: "mcpServers", format: jsonFormat{}, entry: func(launch Launch) any {
		env := map[string]string{home.EnvHome: launch.Home, home.EnvLane: "${" + home.EnvLane + ":-}"}
		return entry{"stdio", launch.Binary, launch.Args, env, CallTimeout.Milliseconds()}
	}}
}

// FileOf is the client file of an agent outside the home, or "" if it has none.
func FileOf(agent schema.Client) (path string, client Client, err error) {
	if agent.Workspace == "" && agent.ClientFile == "" {
		return "", Client{}, nil
	}
	if client, err = For(agent.Runtime); err != nil {
		return "", Client{}, err
	}
	return cmp.Or(agent.ClientFile, filepath.Join(agent.Workspace, client.File)), client, nil
}
