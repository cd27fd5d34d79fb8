package cli

import "github.com/urfave/cli/v2"

func (a *app) runCommand() *cli.Command { return nil }
