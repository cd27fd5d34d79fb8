package cli

import "github.com/urfave/cli/v2"

func (a *app) stateCommand() *cli.Command { return nil }
