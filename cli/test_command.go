package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/review"
)

func (a *app) testCommand() *cli.Command {
	return &cli.Command{
		Name:  "test",
		Usage: "run the config's tests, with no key and no network",
		Description: `Judges each call under tests as the gate would, and fails if a verdict differs.

   duduclaw -C examples/team test --format junit > report.xml`,
		Flags:  []cli.Flag{tagFlag(), jsonFlag(), formatFlag("text, json, junit or github")},
		Action: a.test,
	}
}

func formatFlag(formats string) cli.Flag {
	return &cli.StringFlag{Name: "format", Value: "text", Usage: "print `FORMAT`: " + formats}
}

// formatOf reads --format, for which text and json always do, and --json.
func formatOf(c *cli.Context, others ...string) (string, error) {
	switch format := c.String("format"); {
	case c.Bool("json") && c.IsSet("format") && format != "json":
		return "", fmt.Errorf("--json and --format %s disagree; give one of them", format)
	case c.Bool("json"):
		return "json", nil
	case format != "text" && format != "json" && !slices.Contains(others, format):
		return "", fmt.Errorf("unknown format %q; use text, json, %s", format, strings.Join(others, ", "))
	default:
		return format, nil
	}
}

func (a *app) test(c *cli.Context) error {
	format, err := formatOf(c, "junit", "github")
	if err != nil {
		return err
	}
	loaded, err := a.loadConfig(c)
	if err != nil {
		return err
	}
	report, err := review.RunTests(loaded)
	if err != nil {
		return err
	}
	var output string
	switch format {
	case "json":
		err = a.printJSON(report)
	case "junit":
		output, err = report.JUnit()
	case "github":
		output = report.GitHub()
	default:
		output = report.Text(true)
	}
	if err == nil {
		_, err = io.WriteString(a.stdout, output)
	}
	if err == nil && report.Failed > 0 {
		return exitStatus(1)
	}
	return err
}
