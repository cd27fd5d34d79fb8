package cli

import (
	"github.com/urfave/cli/v2"
)

func (a *app) serveCommand() *cli.Command {
	return &cli.Command{
		Name:   "serve",
		Usage:  "apply the config, keep it applied, and serve HTTP",
		Flags:  append(gatewayFlags(), logFormatFlag()),
		Before: operatorOnly,
		Action: a.serve,
	}
}

func (a *app) serve(c *cli.Context) error {
	log, err := a.logger(c)
	if err != nil {
		return err
	}
	return a.host(c, log, a.hostSignIns, a.hostWork, a.hostConsole, a.hostMetrics, a.hostGateway)
}
