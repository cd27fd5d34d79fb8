package cli

import "github.com/urfave/cli/v2"

func (a *app) doctorCommand() *cli.Command { return nil }
