package cli

import "github.com/urfave/cli/v2"

func (a *app) loginCommand() *cli.Command { return nil }
