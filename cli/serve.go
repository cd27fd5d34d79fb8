package cli

import "github.com/urfave/cli/v2"

func (a *app) serveCommand() *cli.Command { return nil }
