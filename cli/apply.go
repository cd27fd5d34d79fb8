package cli

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/clients"
	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/plan"
	"duduclaw.dev/duduclaw/runtime/ops"
)

func (a *app) applyCommand() *cli.Command {
	return &cli.Command{
		Name:      "apply",
		Usage:     "put the config in force",
		ArgsUsage: "[FILE]",
		Description: `Shows the plan, asks, and writes what has changed. Given the FILE of a saved
plan, it does not ask, and refuses if anything has changed since.

   duduclaw apply --auto-approve -t env=prod --agent 'support-*'`,
		Flags:  []cli.Flag{tagFlag(), agentGlobFlag(), jsonFlag(), &cli.BoolFlag{Name: "auto-approve", Usage: "do not ask"}},
		Before: operatorOnly,
		Action: a.apply,
	}
}

// applier wires planning and applying for the home.
func (a *app) applier() (ops.Applier, error) {
	h, err := a.home()
	if err != nil {
		return ops.Applier{}, err
	}
	binary, err := clients.LocateBinary(h)
	if err != nil {
		return ops.Applier{}, fmt.Errorf("cannot find this program's own path: %w", err)
	}
	audit, err := a.auditor()
	return ops.Applier{Home: h, Binary: binary, Audit: audit, Actor: loginName()}, err
}

// operatorApplier adds what is done only for a person's own plan or apply, and not for the watcher's.
func (a *app) operatorApplier() (ops.Applier, error) {
	applier, err := a.applier()
	applier.Reports = append(applier.Reports, a.reportSignIns, a.reportSubscriptions)
	applier.Afterwards = append(applier.Afterwards, a.forgetSignIns)
	return applier, err
}

func (a *app) apply(c *cli.Context) error {
	const attempts = 5
	applier, err := a.operatorApplier()
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		err := a.applyOnce(c, applier)
		if !errors.Is(err, plan.ErrStale) {
			return err
		}
		// Another apply got in first. Only a plan that nobody reviewed may be made again unseen.
		if !c.Bool("auto-approve") || c.Args().Present() || attempt == attempts {
			return fmt.Errorf("%w; nothing was applied, so plan again", err)
		}
	}
}

func (a *app) applyOnce(c *cli.Context, applier ops.Applier) error {
	makePlan := a.planFromFlags
	if c.Args().Present() {
		makePlan = a.planFromFile
	}
	p, err := makePlan(c, applier)
	if err != nil {
		return err
	}
	mustAsk := !p.Empty() && !c.Bool("auto-approve") && !c.Args().Present()
	if mustAsk {
		if err := a.askToApply(c, p); err != nil {
			return err
		}
	}
	err = applier.Apply(c.Context, p)
	if err != nil && !errors.Is(err, ops.ErrIncomplete) {
		return err
	}
	if !mustAsk {
		err = errors.Join(err, a.printPlan(c, p))
	}
	if !p.Empty() {
		a.say("Applied revision %s: %s.", p.Revision, p.Summary.Done())
	}
	return err
}

func (a *app) planFromFile(c *cli.Context, applier ops.Applier) (*plan.Plan, error) {
	if c.IsSet("t") || c.IsSet("agent") {
		return nil, errors.New("a saved plan has its own -t and --agent; give them to plan")
	}
	saved, err := plan.ReadSaved(c.Args().First())
	if err != nil {
		return nil, err
	}
	dir := saved.ConfigDir
	if c.IsSet("C") {
		dir = a.configDir
	}
	loaded, err := a.load(c.Context, load.Options{Dir: dir, Tags: saved.Tags})
	if err != nil {
		return nil, err
	}
	p, err := applier.Plan(c.Context, ops.PlanOptions{Loaded: loaded, Selection: saved.Selection})
	if err != nil {
		return nil, err
	}
	return p, saved.Check(p)
}

func (a *app) askToApply(c *cli.Context, p *plan.Plan) error {
	if err := a.printPlan(c, p); err != nil {
		return err
	}
	if !isTerminal(a.stdin) {
		return errors.New("nothing was applied, as there is no terminal to ask on; pass --auto-approve")
	}
	for _, obstacle := range ops.Obstacles(p) {
		a.warn("%s", obstacle)
	}
	fmt.Fprint(a.stderr, "Apply this plan? [y/N] ")
	answer, _ := untilInterrupted(c.Context, func() (string, error) { return bufio.NewReader(a.stdin).ReadString('\n') }) // no answer is no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was applied")
	}
	return nil
}
