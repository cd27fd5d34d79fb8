package cli

import "github.com/urfave/cli/v2"

func (a *app) completionCommand() *cli.Command { return nil }
