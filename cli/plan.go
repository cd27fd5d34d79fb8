package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema/home"
)

func (a *app) planCommand() *cli.Command {
	return &cli.Command{
		Name:  "plan",
		Usage: "show what apply would change",
		Description: `Compares the config with the home, and changes nothing. A secret's command
runs only if an earlier apply has run it.

   duduclaw plan --out review.plan && duduclaw apply review.plan`,
		Flags: []cli.Flag{
			tagFlag(), agentGlobFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "detailed-exitcode", Usage: "exit 0 for no changes, 2 for changes and 1 for an error"},
			&cli.StringFlag{Name: "out", Usage: "save the plan to `FILE`, for apply"},
		},
		Action: a.plan,
	}
}

func (a *app) plan(c *cli.Context) error {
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
	switch {
	case c.Bool("detailed-exitcode") && !p.Empty():
		return exitStatus(2)
	case c.Bool("detailed-exitcode") && len(obstacles) > 0:
		return exitStatus(1) // 0 would say that the home is as declared
	default:
		return nil
	}
}

func agentGlobFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "agent", Usage: "run only the agents that match `GLOB` on this host; the home remembers it, and '*' means all"}
}

// selection is what -t and --agent say, and for either that is not given, what the home remembers.
func (a *app) selection(c *cli.Context) (home.Selection, error) {
	h, err := a.home()
	if err != nil {
		return home.Selection{}, err
	}
	claim, err := h.ReadClaim()
	if c.IsSet("t") {
		claim.Tags = slices.DeleteFunc(c.StringSlice("t"), func(tag string) bool { return tag == "" })
	}
	if c.IsSet("agent") {
		claim.AgentGlobs = c.StringSlice("agent")
	}
	if slices.Contains(claim.AgentGlobs, "*") {
		claim.AgentGlobs = nil
	}
	return claim.Selection, err
}

func (a *app) planFromFlags(c *cli.Context, applier ops.Applier) (*plan.Plan, error) {
	selection, err := a.selection(c)
	if err != nil {
		return nil, err
	}
	loaded, err := a.loadSelected(c.Context, a.configDir, selection)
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
	return applier.Plan(c.Context, ops.PlanOptions{Loaded: loaded, Selection: selection})
}

func (a *app) loadSelected(ctx context.Context, dir string, selection home.Selection) (*load.Result, error) {
	loaded, err := load.Load(ctx, load.Options{Dir: dir, Tags: selection.Tags})
	if err == nil {
		for _, warning := range loaded.Warnings {
			a.say("%s\n", warning)
		}
	}
	return loaded, err
}

func (a *app) printPlan(c *cli.Context, p *plan.Plan) (err error) {
	if c.Bool("json") {
		err = a.printJSON(p)
	} else {
		err = p.Render(a.stdout, wantsColor(a.stdout))
	}
	for _, warning := range p.Warnings {
		a.warn("%s", warning)
	}
	return err
}
