package cli

import (
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/approval"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) approvalsCommand() *cli.Command {
	return &cli.Command{
		Name:        "approvals",
		Usage:       "list, approve and deny what waits for a person",
		Description: "duduclaw approvals list\nduduclaw approvals approve 7gq2mz4kd3xa",
		Subcommands: []*cli.Command{{
			Name:        "list",
			Usage:       "show the requests that wait, newest first",
			Description: "duduclaw approvals list --all --agent nova",
			Flags: []cli.Flag{
				&cli.BoolFlag{Name: "all", Usage: "include those that ended in the last 30 days"},
				&cli.StringFlag{Name: "agent", Usage: "only those of `AGENT`"},
				&cli.UintFlag{Name: "limit", Value: 100, Usage: "show at most `N`; 0 means all"},
				jsonFlag(),
			},
			Action: a.listApprovals,
		},
			a.decideCommand("approve", "let a request go ahead, once", true),
			a.decideCommand("deny", "refuse a request", false),
		},
	}
}

// approvals is the broker of the home's store.
func (a *app) approvals(log *slog.Logger) (*approval.Broker, error) {
	s, err := a.store()
	if err != nil {
		return nil, err
	}
	audit, err := a.auditor()
	return &approval.Broker{Home: a.located, Store: s, Audit: audit, Log: log}, err
}

func (a *app) listApprovals(c *cli.Context) error {
	broker, err := a.approvals(a.warningLog())
	if err != nil {
		return err
	}
	filter := store.ApprovalFilter{Agent: c.String("agent"), Limit: int(c.Uint("limit"))}
	if !c.Bool("all") {
		filter.Status = store.ApprovalPending
	}
	requests, err := broker.List(c.Context, filter)
	if err != nil {
		return err
	}
	if os.Getenv(home.EnvAgentID) != "" {
		for i := range requests {
			requests[i].Arguments = nil // they may be another agent's
		}
	}
	if c.Bool("json") {
		return a.printJSON(requests)
	} else if len(requests) == 0 {
		a.say("Nothing is waiting for approval.")
	}
	for _, request := range requests {
		a.printApproval(request)
	}
	return nil
}

// printApproval shows the arguments whole: a person approves what they saw.
func (a *app) printApproval(request store.Approval) {
	state := string(request.Status)
	if request.Status == store.ApprovalPending {
		state += fmt.Sprintf(", %s left", time.Until(request.ExpiresAt).Round(time.Second))
	} else if request.DecidedBy != "" {
		state += " by " + request.DecidedBy
	}
	fmt.Fprintln(a.stdout, text.Line(fmt.Sprintf("%s  %s (%s)", request.ID, request.Summary, state)))
	for _, detail := range [][2]string{{"effect", request.Effect}, {"rule", request.Rule}, {"arguments", string(request.Arguments)}} {
		if detail[1] != "" {
			fmt.Fprintf(a.stdout, "    %-10s %s\n", detail[0], text.Line(detail[1]))
		}
	}
}

func (a *app) decideCommand(name, usage string, approve bool) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, ArgsUsage: "ID", Before: operatorOnly,
		Description: "duduclaw approvals " + name + " 7gq2mz4kd3xa",
		Flags:       []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			broker, err := a.approvals(a.warningLog())
			if err != nil {
				return err
			}
			request, err := broker.Decide(c.Context, c.Args().First(), approve, loginName())
			if err != nil {
				return err
			} else if c.Bool("json") {
				return a.printJSON(request)
			}
			a.say("%s is %s: %s", request.ID, request.Status, request.Summary)
			return nil
		},
	}
}
