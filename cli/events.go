package cli

import "github.com/urfave/cli/v2"

func (a *app) eventsCommand() *cli.Command { return nil }
