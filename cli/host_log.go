package cli

import (
	"fmt"
	"log/slog"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/schema/text"
)

func logFormatFlag() cli.Flag {
	return &cli.StringFlag{Name: "log-format", Value: "text", Usage: "write the log as `FORMAT`: text or json"}
}

// logger writes to stderr in the format that logFormatFlag names.
func (a *app) logger(c *cli.Context) (*slog.Logger, error) {
	switch format := c.String("log-format"); format {
	case "text":
		return slog.New(slog.NewTextHandler(a.stderr, nil)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(a.stderr, nil)), nil
	default:
		return nil, fmt.Errorf(`unknown log format "%s"; use "text" or "json"`, text.Line(format))
	}
}

// loggingFailure makes a step's error the last record of a JSON log, whose readers take no other kind of line.
func (a *app) loggingFailure(step func(*cli.Context) error) func(*cli.Context) error {
	return func(c *cli.Context) error {
		err := step(c)
		if err == nil || c.String("log-format") != "json" {
			return err
		}
		slog.New(slog.NewJSONHandler(a.stderr, nil)).Error(c.Command.Name+" has stopped", "error", err)
		return exitStatus(1)
	}
}
