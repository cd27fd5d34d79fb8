package cli

import (
	"errors"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) validateCommand() *cli.Command {
	return &cli.Command{
		Name:        "validate",
		Usage:       "check the config, with no key and no network",
		Description: "Reports every error at once, each with its place and the likely fix.\n\n   duduclaw -C examples/team validate",
		Flags:       []cli.Flag{tagFlag(), jsonFlag()},
		Action: func(c *cli.Context) error {
			if c.Bool("json") {
				return a.validateAsJSON(c)
			}
			result, err := a.loadConfig(c)
			if err != nil {
				return err
			}
			config := result.Config
			a.say("The config %q is valid: %s, %s.", config.Name, text.Count(len(config.Agents), "agent"), text.Count(len(config.Servers), "server"))
			return nil
		},
	}
}

func (a *app) validateAsJSON(c *cli.Context) error {
	result, err := load.Load(c.Context, a.loadOptions(c))
	diagnostics, invalid := errors.AsType[load.Diagnostics](err)
	if err == nil {
		diagnostics = result.Warnings
	} else if !invalid {
		return err
	}
	if err := a.printJSON(map[string]any{"valid": !invalid, "diagnostics": diagnostics}); err != nil || !invalid {
		return err
	}
	return exitStatus(1)
}
