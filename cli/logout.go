package cli

import "github.com/urfave/cli/v2"

func (a *app) logoutCommand() *cli.Command { return nil }
