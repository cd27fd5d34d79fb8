package cli

import "github.com/urfave/cli/v2"

func (a *app) auditCommand() *cli.Command { return nil }
