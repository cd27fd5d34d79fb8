package cli

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/doctor"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "check this host, each server and each client, and say how to mend what is wrong",
		Description: `Asks every server for its tools, and calls none. Fails if a finding is an error.

   duduclaw doctor --json | jq '.[] | select(.level != "ok")'`,
		Flags:  []cli.Flag{jsonFlag()},
		Before: operatorOnly, // it connects as every agent
		Action: a.doctor,
	}
}

func (a *app) doctor(c *cli.Context) error {
	inspector, err := a.inspector()
	if err != nil {
		return err
	}
	opener, err := a.opener(slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	findings := doctor.Examine(c.Context, inspector, opener)
	if c.Bool("json") {
		err = a.printJSON(findings)
	} else {
		const indent = "\n                    "
		for _, finding := range findings {
			fmt.Fprintf(a.stdout, "%-9s%-11s%s", finding.Level, finding.Check, strings.ReplaceAll(text.Block(finding.Message), "\n", indent))
			if finding.Fix != "" {
				fmt.Fprint(a.stdout, indent, "fix: ", text.Line(finding.Fix))
			}
			fmt.Fprintln(a.stdout)
		}
	}
	if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Error }) {
		return exitStatus(1)
	}
	return err
}
