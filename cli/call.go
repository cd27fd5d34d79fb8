package cli

import "github.com/urfave/cli/v2"

func (a *app) callCommand() *cli.Command { return nil }
