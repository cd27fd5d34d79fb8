package cli

import (
	"os"
	"runtime"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/schema"
)

func (a *app) httpServerCommand() *cli.Command {
	return &cli.Command{
		Name:  "http-server",
		Usage: "serve the applied agents' tools over HTTP, and nothing else",
		Description: `Serves the gateway from what has been applied to the home, and follows each later apply.
It reads no config. Every route but /healthz and /readyz needs one of the config's keys.

  duduclaw http-server --bind 127.0.0.1:8765`,
		Flags:  append(gatewayFlags(), &cli.BoolFlag{Name: "no-sse", Usage: "serve only /mcp/v1/call and /healthz"}, logFormatFlag()),
		Before: a.loggingFailure(operatorOnly),
		Action: a.loggingFailure(a.httpServer),
	}
}

func (a *app) httpServer(c *cli.Context) error {
	log, err := a.logger(c)
	if err != nil {
		return err
	}
	if os.Getenv("GOMAXPROCS") == "" {
		// Relaying is mostly waiting. Threads that spin on every core only slow the servers that we start.
		runtime.GOMAXPROCS(max(1, runtime.GOMAXPROCS(0)/2))
	}
	return a.host(c, log, func(c *cli.Context, h *host) error {
		if len(h.state.Config.Keys) == 0 {
			log.Warn(`no key is declared, so every call will be refused; add one under "keys" and run "duduclaw apply"`)
		}
		return a.hostGatewayWhen(c, h, func(*schema.Config) bool { return true })
	}, a.hostStore, a.hostMetrics)
}
