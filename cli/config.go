package cli

import (
	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/load"
)

func tagFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "t", Usage: "set the CUE tag `KEY=VALUE`"}
}

// loadOptions names the config that -C and -t ask for.
func (a *app) loadOptions(c *cli.Context) load.Options {
	return load.Options{Dir: a.configDir, Tags: c.StringSlice("t")}
}

// loadConfig loads that config, and prints its warnings.
func (a *app) loadConfig(c *cli.Context) (*load.Result, error) {
	result, err := load.Load(c.Context, a.loadOptions(c))
	if err != nil {
		return nil, err
	}
	for _, warning := range result.Warnings {
		a.say("%s\n", warning)
	}
	return result, nil
}
