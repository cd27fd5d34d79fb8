package cli

import "github.com/urfave/cli/v2"

func gatewayFlags() []cli.Flag { return nil }

func (a *app) hostGateway(*cli.Context, *host) error { return nil }
