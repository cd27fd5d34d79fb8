package cli

import "github.com/urfave/cli/v2"

func (a *app) addCommand() *cli.Command { return nil }
