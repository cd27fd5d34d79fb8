// Command duduclaw is the declarative control plane for AI agents' MCP tools.
package main

import (
	"os"

	"duduclaw.dev/duduclaw/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
