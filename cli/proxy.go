package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/stdio"
	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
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
	// A client that goes away must leave us time to stop the server.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	log := stdio.NewLossyWriter(a.stderr)
	a.onExit(log.Close)
	opener, err := a.opener(slog.New(slog.NewTextHandler(log, nil)))
	if err != nil {
		return err
	}
	return stdio.Serve(c.Context, a.stdin, os.Stdout, func(client wire.Peer) stdio.Upstream {
		return opener.Open(bridge.Target{Agent: c.String("agent"), Server: c.String("server"), Lane: laneOf(c), Client: client})
	})
}

func laneFlag() cli.Flag {
	return &cli.StringFlag{Name: "lane", Usage: "run in `LANE`: normal, or explore to allow only reading"}
}

// laneOf is the stricter of --lane and $DUDUCLAW_LANE. An unknown lane is
// passed on as it is, and the gate refuses every call in it.
func laneOf(c *cli.Context) policy.Lane {
	lane := policy.Normal
	for _, name := range []string{c.String("lane"), os.Getenv(home.EnvLane)} {
		if parsed, err := policy.ParseLane(name); err != nil {
			return policy.Lane(name)
		} else if parsed == policy.Explore {
			lane = parsed
		}
	}
	return lane
}

// checkAgent keeps the process of one agent from acting as another.
func checkAgent(agent string) error {
	if own := os.Getenv(home.EnvAgentID); own != "" && own != agent {
		return fmt.Errorf("this process belongs to agent %q (%s), so it cannot act as %q", own, home.EnvAgentID, agent)
	}
	return nil
}
