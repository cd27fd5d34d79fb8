package cli

import "github.com/urfave/cli/v2"

func (a *app) lockCommand() *cli.Command { return nil }
