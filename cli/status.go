package cli

import "github.com/urfave/cli/v2"

func (a *app) statusCommand() *cli.Command { return nil }
