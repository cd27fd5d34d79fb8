package cli

import (
	"context"
	"os"
	"os/exec"
	"runtime"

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

// loadConfig loads that config.
func (a *app) loadConfig(c *cli.Context) (*load.Result, error) {
	return a.load(c.Context, a.loadOptions(c))
}

// load loads any config, and prints its warnings.
func (a *app) load(ctx context.Context, options load.Options) (*load.Result, error) {
	result, err := load.Load(ctx, options)
	if err != nil {
		return nil, err
	}
	for _, warning := range result.Warnings {
		a.say("%s\n", warning)
	}
	return result, nil
}

const evaluateCommandName = "evaluate-config"

// evaluateCommand is the process in which CUE runs, so that a runaway config can be stopped.
func (a *app) evaluateCommand() *cli.Command {
	return &cli.Command{
		Name:   evaluateCommandName,
		Hidden: true,
		Action: func(*cli.Context) error { return load.ServeEvaluation(a.stdin, a.stdout) },
	}
}

// withEvaluator has every load under ctx use evaluateCommand.
func withEvaluator(ctx context.Context) context.Context {
	return load.WithEvaluator(ctx, func(ctx context.Context) (*exec.Cmd, error) {
		self, err := os.Executable()
		if runtime.GOOS == "linux" && err == nil {
			self = "/proc/self/exe" // outlives an upgrade, and the end of `go run`
		}
		cmd := exec.CommandContext(ctx, self, evaluateCommandName)
		cmd.Args[0] = os.Args[0]
		return cmd, err
	})
}
