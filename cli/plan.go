package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/permission"
	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) planCommand() *cli.Command {
	return &cli.Command{
		Name:  "plan",
		Usage: "show what apply would change",
		Description: `Compares the config with the home, and changes nothing. A secret's command
runs only if an earlier apply has run it. With --against, compares the config
with another commit, which takes no key and no home.

   duduclaw plan --out review.plan && duduclaw apply review.plan
   duduclaw plan --against origin/main --format markdown --fail-on-loosen`,
		Flags: []cli.Flag{
			tagFlag(), agentGlobFlag(), jsonFlag(), formatFlag("text, json or markdown"),
			&cli.StringFlag{Name: "against", Usage: "compare with the commit `GIT_REF`, and not with the home"},
			&cli.BoolFlag{Name: "fail-on-loosen", Usage: "exit 1 if any permission is not provably as strict as before"},
			&cli.BoolFlag{Name: "detailed-exitcode", Usage: "exit 0 for no changes, 2 for changes and 1 for an error"},
			&cli.StringFlag{Name: "out", Usage: "save the plan to `FILE`, for apply"},
		},
		Action: a.plan,
	}
}

func (a *app) plan(c *cli.Context) error {
	if _, err := formatOf(c, "markdown"); err != nil {
		return err
	} else if c.IsSet("against") {
		return a.planAgainst(c)
	}
	applier, err := a.operatorApplier()
	if err != nil {
		return err
	}
	p, err := a.planFromFlags(c, applier)
	if err != nil {
		return err
	}
	if err := a.printPlan(c, p); err != nil {
		return err
	}
	obstacles := ops.Obstacles(p)
	for _, obstacle := range obstacles {
		a.warn("%s", obstacle)
	}
	if path := c.String("out"); path != "" {
		if err := p.Save(path); err != nil {
			return err
		}
		a.say(`Saved. To carry out just this plan, run "duduclaw apply %s".`, path)
	}
	if c.Bool("detailed-exitcode") && p.Empty() && len(obstacles) > 0 {
		return exitStatus(1) // 0 would say that the home is as declared
	}
	return planStatus(c, p.Empty(), p.Permissions)
}

func (a *app) planAgainst(c *cli.Context) error {
	if c.IsSet("out") {
		return errors.New("a comparison with a commit cannot be applied; leave out --against or --out")
	}
	loaded, err := a.loadConfig(c)
	if err != nil {
		return err
	}
	if err := plan.CheckGlobs(loaded.Config, c.StringSlice("agent")); err != nil {
		return err
	}
	comparison, err := plan.Against(c.Context, loaded, c.StringSlice("t"), c.StringSlice("agent"), c.String("against"))
	if err != nil {
		return err
	}
	if err := a.printReport(c, comparison, comparison.Warnings); err != nil {
		return err
	}
	return planStatus(c, comparison.Empty(), comparison.Permissions)
}

func planStatus(c *cli.Context, empty bool, permissions *permission.Diff) error {
	switch {
	case c.Bool("fail-on-loosen") && len(permissions.Loosened) > 0:
		return fmt.Errorf("this change loosens %s, which --fail-on-loosen refuses", text.Count(len(permissions.Loosened), "permission"))
	case c.Bool("detailed-exitcode") && !empty:
		return exitStatus(2)
	default:
		return nil
	}
}

func (a *app) planFromFlags(c *cli.Context, applier ops.Applier) (*plan.Plan, error) {
	selection, err := a.selection(c)
	if err != nil {
		return nil, err
	}
	loaded, err := a.load(c.Context, load.Options{Dir: a.configDir, Tags: selection.Tags})
	if err != nil {
		if len(selection.Tags) > 0 && !c.IsSet("t") {
			err = fmt.Errorf("%w\nthe home remembers -t %s; pass -t '' to forget that", err, strings.Join(selection.Tags, " -t "))
		}
		return nil, err
	}
	if c.IsSet("agent") {
		if err := plan.CheckGlobs(loaded.Config, selection.AgentGlobs); err != nil {
			return nil, err
		}
	}
	return applier.Plan(c.Context, ops.PlanOptions{Loaded: loaded, Selection: selection, Unattended: c.Bool("auto-approve")})
}

func (a *app) printPlan(c *cli.Context, p *plan.Plan) error { return a.printReport(c, p, p.Warnings) }

// A planReport is a plan, or a comparison with a commit.
type planReport interface {
	Render(w io.Writer, color bool) error
	Markdown(w io.Writer) error
}

func (a *app) printReport(c *cli.Context, report planReport, warnings []string) (err error) {
	switch format := c.String("format"); {
	case c.Bool("json") || format == "json":
		err = a.printJSON(report)
	case format == "markdown":
		err = report.Markdown(a.stdout)
	default:
		err = report.Render(a.stdout, wantsColor(a.stdout))
	}
	for _, warning := range warnings {
		a.warn("%s", warning)
	}
	return err
}
