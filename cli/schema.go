package cli

import "github.com/urfave/cli/v2"

func (a *app) schemaCommand() *cli.Command { return nil }
