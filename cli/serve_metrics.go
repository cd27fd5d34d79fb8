package cli

import "github.com/urfave/cli/v2"

func (a *app) hostMetrics(*cli.Context, *host) error { return nil }
