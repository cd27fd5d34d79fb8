package cli

import "github.com/urfave/cli/v2"

func (a *app) initCommand() *cli.Command { return nil }
