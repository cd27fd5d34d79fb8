package cli

import "github.com/urfave/cli/v2"

func (a *app) planCommand() *cli.Command { return nil }
