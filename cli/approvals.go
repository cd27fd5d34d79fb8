package cli

import "github.com/urfave/cli/v2"

func (a *app) approvalsCommand() *cli.Command { return nil }
