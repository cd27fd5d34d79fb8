package cli

import (
	"errors"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema/policy"
)

func (a *app) toolsCommand() *cli.Command {
	return &cli.Command{
		Name:      "tools",
		Usage:     "list an agent's tools with their effects and verdicts",
		ArgsUsage: "AGENT",
		Description: `Judges the tools in the lock file, or those that each server last listed, by the
applied rules. A server that has never listed its tools is asked now.

   duduclaw tools nova --lane explore`,
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "refresh", Usage: "ask every server for its tools now"}, laneFlag(), jsonFlag()},
		Action: a.tools,
	}
}

func (a *app) tools(c *cli.Context) error {
	agent := c.Args().First()
	lane, err := policy.ParseLane(string(laneOf(c)))
	if err = errors.Join(err, checkAgent(agent)); err != nil {
		return err
	}
	h, err := a.home()
	if err != nil {
		return err
	}
	known, err := ops.KnownTools(h, agent, lane)
	if err != nil {
		return err
	}
	stale := known.Unlisted
	if c.Bool("refresh") {
		stale = known.Servers
	}
	var unreachable error // one server that is down hides no other
	if len(stale) > 0 {
		opener, err := a.opener(a.warningLog())
		if err != nil {
			return err
		}
		unreachable = ops.RefreshListings(c.Context, opener, agent, stale)
		if known, err = ops.KnownTools(h, agent, lane); err != nil {
			return err
		}
	}
	if c.Bool("json") {
		return errors.Join(a.printJSON(known.Tools), unreachable)
	}
	rows := make([][]string, len(known.Tools))
	for i, tool := range known.Tools {
		verdict, by := tool.Describe()
		rows[i] = []string{tool.Server + "." + tool.Tool, string(tool.Effect), verdict, by}
	}
	return errors.Join(a.printTable([]string{"TOOL", "EFFECT", "VERDICT", "DECIDED BY"}, rows), unreachable)
}
