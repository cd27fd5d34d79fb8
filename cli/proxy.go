package cli

import "github.com/urfave/cli/v2"

func (a *app) proxyCommand() *cli.Command { return nil }
