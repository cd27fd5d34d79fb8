package cli

import "github.com/urfave/cli/v2"

func (a *app) consoleCommand() *cli.Command { return nil }
