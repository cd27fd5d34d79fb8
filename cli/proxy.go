package cli

import (
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/stdio"
	"duduclaw.dev/duduclaw/bridge/wire"
)

func (a *app) proxyCommand() *cli.Command {
	return &cli.Command{
		Name:    "mcp-proxy",
		Aliases: []string{"mcp-remote-bridge"},
		Usage:   "serve one of an agent's servers on stdio, through the gate",
		Hidden:  true,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "agent", Usage: "act as agent `NAME`"},
			&cli.StringFlag{Name: "server", Usage: "connect to server `NAME`"},
			laneFlag(),
		},
		Action: a.proxy,
	}
}

func (a *app) proxy(c *cli.Context) error {
	// Not Required, with which the parser would print help where the client expects JSON-RPC.
	if c.String("agent") == "" || c.String("server") == "" {
		return usageError(c, errors.New("both --agent and --server are needed"), false)
	}
	if err := checkAgent(c.String("agent")); err != nil {
		return err
	}
	// A relay only moves bytes; a second thread costs more in waking than it gives.
	runtime.GOMAXPROCS(1)
	// A client that goes away, or signals again and again, must leave us time to stop the server and save a refreshed token.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)

	log := stdio.NewLossyWriter(a.stderr)
	a.onExit(log.Close)
	opener, err := a.opener(slog.New(slog.NewTextHandler(log, nil)))
	if err != nil {
		return err
	}
	return stdio.Serve(c.Context, a.stdin, a.stdout.file, func(client wire.Peer) stdio.Upstream {
		return opener.Open(bridge.Target{Agent: c.String("agent"), Server: c.String("server"), Lane: laneOf(c), Client: client})
	})
}
