package cli

import (
	"cmp"
	"fmt"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/review"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) explainCommand() *cli.Command {
	return &cli.Command{
		Name:      "explain",
		Usage:     "say why a call would be allowed, held or blocked",
		ArgsUsage: "AGENT SERVER.TOOL [JSON]",
		Description: `Reads the config and the lock file, and calls nothing.

   duduclaw explain nova github.create_issue '{"owner": "acme"}'`,
		Flags: []cli.Flag{
			tagFlag(), laneFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "read-only", Usage: "take the tool to have readOnlyHint"},
			&cli.BoolFlag{Name: "destructive", Usage: "take the tool to have destructiveHint"},
		},
		Action: a.explain,
	}
}

func (a *app) explain(c *cli.Context) (err error) {
	q := review.Question{Agent: c.Args().Get(0), Tool: c.Args().Get(1)}
	if q.Arguments, err = a.toolArguments(c.Context, c.Args().Get(2)); err != nil {
		return err
	}
	if q.Lane, err = policy.ParseLane(string(laneOf(c))); err != nil {
		return err
	}
	if c.IsSet("read-only") || c.IsSet("destructive") {
		q.Annotations = &policy.Hints{ReadOnly: c.Bool("read-only"), Destructive: c.Bool("destructive")}
	}
	loaded, err := a.loadConfig(c)
	if err != nil {
		return err
	}
	explanation, err := review.Explain(loaded, q)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return a.printJSON(explanation)
	}
	return a.printExplanation(explanation)
}

func (a *app) printExplanation(e *review.Explanation) error {
	line := func(label, format string, args ...any) {
		fmt.Fprintf(a.stdout, "%-9s%s\n", label, text.Line(fmt.Sprintf(format, args...)))
	}
	by := e.DecidedBy()
	if e.Position.File != "" {
		by += " at " + e.Position.String()
	}
	line("Verdict", "%s, by %s", e.Verdict, by)
	if e.Basis != policy.ByGrant {
		line("Effect", "%s, %s", e.Effect, describeEffectSource(e.EffectSource))
	}
	if e.Absent != "" {
		line("Note", "%s", e.Absent)
	}
	for _, caveat := range e.Caveats {
		line("Note", "%s", caveat)
	}
	if len(e.Matches) == 0 {
		line("Rules", "none matches")
		return nil
	}
	var rows [][]string
	for _, match := range e.Matches {
		row := []string{fmt.Sprintf("%s %s", match.Basis, match.Name), cmp.Or(match.Rule.Tool, string(match.Rule.Effect)), "-", string(match.Rule.Verdict), match.Position.String()}
		if match.Rule.When != nil {
			row[2] = string(match.When)
		}
		if match.Decides {
			row[4] += "  <- decides"
		}
		rows = append(rows, row)
	}
	fmt.Fprintln(a.stdout)
	return a.printTable([]string{"MATCHED", "FOR", "WHEN", "VERDICT", "AT"}, rows)
}

func describeEffectSource(source policy.EffectSource) string {
	switch source {
	case policy.FromEffectsMap:
		return "from the server's effects"
	case policy.FromToolbox:
		return "built into the toolbox"
	case policy.FromDestructiveHint:
		return "from the tool's destructiveHint"
	case policy.FromReadOnlyHint:
		return "from the tool's readOnlyHint, which trust_read_hints believes"
	default:
		return "the default, as neither the server's effects nor a trusted annotation says otherwise"
	}
}
