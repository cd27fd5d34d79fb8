package cli

import "github.com/urfave/cli/v2"

func (a *app) workCommand() *cli.Command { return nil }
