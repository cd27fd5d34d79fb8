package cli

import "github.com/urfave/cli/v2"

func (a *app) toolsCommand() *cli.Command { return nil }
