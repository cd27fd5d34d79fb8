package cli

import "github.com/urfave/cli/v2"

func (a *app) importCommand() *cli.Command { return nil }
