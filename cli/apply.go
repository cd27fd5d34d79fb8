package cli

import "github.com/urfave/cli/v2"

func (a *app) applyCommand() *cli.Command { return nil }
