package cli

import "github.com/urfave/cli/v2"

func (a *app) validateCommand() *cli.Command { return nil }
