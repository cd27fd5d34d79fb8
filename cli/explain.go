package cli

import "github.com/urfave/cli/v2"

func (a *app) explainCommand() *cli.Command { return nil }
