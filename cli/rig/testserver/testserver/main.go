// Command testserver is the MCP server of the tests, for suites that run outside the test binary.
package main

import "duduclaw.dev/duduclaw/cli/rig/testserver"

func main() { testserver.Main() }
