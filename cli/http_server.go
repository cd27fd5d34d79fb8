package cli

import "github.com/urfave/cli/v2"

func (a *app) httpServerCommand() *cli.Command { return nil }
