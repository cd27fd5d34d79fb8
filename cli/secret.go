package cli

import "github.com/urfave/cli/v2"

func (a *app) secretCommand() *cli.Command { return nil }
