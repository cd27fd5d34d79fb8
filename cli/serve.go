package cli

import (
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/watch"
)

func (a *app) serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "apply the config, keep it applied, and serve HTTP",
		Description: `Applies each edit and pull, repairs drift, keeps sign-ins and subscriptions
alive, and hosts the gateway. A broken config never takes effect. A change waits
for "duduclaw apply" while another git branch is checked out than the one last
applied, or an agent's workspace contains the config.

   duduclaw serve -t env=prod --log-format json`,
		Flags: append(gatewayFlags(), tagFlag(), agentGlobFlag(), logFormatFlag(),
			&cli.BoolFlag{Name: "auto-approve", Usage: "hold no change back for apply"},
			&cli.BoolFlag{Name: "scratch", Usage: "try the config in a temporary home, which is deleted on exit"},
		),
		Before: a.loggingFailure(operatorOnly),
		Action: a.loggingFailure(a.serve),
	}
}

func (a *app) serve(c *cli.Context) error {
	log, err := a.logger(c)
	if err != nil {
		return err
	}
	if c.Bool("scratch") {
		if err := a.useScratchHome(); err != nil {
			return err
		}
	}
	keeper, err := a.keeper(c, log)
	if err != nil {
		return err
	}
	watcher := watch.NewConfig(keeper.Dir, keeper, log)
	defer watcher.Close()
	if watcher.Sync(c.Context); c.Err() != nil {
		return nil
	}
	if err := keeper.CheckFallback(); err != nil {
		return err
	}
	hostWatcher := func(c *cli.Context, h *host) error {
		h.run(watcher.Run)
		log.Info("serving", "config", keeper.Dir, "home", h.home.Dir(), "revision", h.state.Revision)
		if c.Bool("scratch") {
			a.suggestNextSteps(h)
		}
		return nil
	}
	return a.host(c, log, a.hostGateway, a.hostStore, a.hostSignIns, a.hostWork, a.hostMetrics, a.hostEvents, a.hostEventStreams, a.hostConsole, hostWatcher)
}

// keeper claims the home for this serve.
func (a *app) keeper(c *cli.Context, log *slog.Logger) (*ops.Keeper, error) {
	keeper := &ops.Keeper{AutoApprove: c.Bool("auto-approve"), Log: log}
	var err error
	if keeper.Dir, err = filepath.Abs(a.configDir); err != nil {
		return nil, fmt.Errorf("cannot find the config directory: %w", err)
	}
	h, err := a.home()
	if err != nil {
		return nil, err
	}
	release, err := ops.ClaimHome(c.Context, h)
	if err != nil {
		return nil, err
	}
	a.onExit(release)
	if keeper.Applier, err = a.applier(); err != nil {
		return nil, err
	}
	keeper.Applier.Actor = "serve"
	if c.Bool("scratch") {
		keeper.Adjust = confineToHome
	}
	if c.IsSet("t") || c.IsSet("agent") {
		selection, err := a.selection(c)
		keeper.Selection = &selection
		return keeper, err
	}
	return keeper, nil
}
