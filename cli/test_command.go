package cli

import "github.com/urfave/cli/v2"

func (a *app) testCommand() *cli.Command { return nil }
