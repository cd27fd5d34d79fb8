package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) workCommand() *cli.Command {
	return &cli.Command{
		Name:        "work",
		Usage:       "list, show, retry and cancel what automations, responsibilities and agents have queued",
		Description: "duduclaw work list\nduduclaw work show 42",
		Subcommands: []*cli.Command{{
			Name:        "list",
			Usage:       "show work, newest first",
			Description: "duduclaw work list --status failed --source automation/triage",
			Flags: []cli.Flag{
				&cli.StringFlag{Name: "agent", Usage: "only that of `AGENT`"},
				&cli.StringFlag{Name: "source", Usage: "only that from `SOURCE`, such as automation/triage"},
				&cli.StringFlag{Name: "status", Usage: "only that with `STATUS`, such as queued, running or failed"},
				&cli.UintFlag{Name: "limit", Value: 100, Usage: "show at most `N`; 0 means all"},
				jsonFlag(),
			},
			Action: a.listWork,
		}, {
			Name: "show", Usage: "show one piece of work, with its prompt and output", ArgsUsage: "ID",
			Description: "duduclaw work show 42", Flags: []cli.Flag{jsonFlag()}, Action: a.showWork,
		},
			a.changeWorkCommand("retry", "queue work again that did not succeed", ops.Work.Retry),
			a.changeWorkCommand("cancel", "end work that waits, or stop its run", ops.Work.Cancel),
		},
	}
}

// work is the use cases of the home's queue.
func (a *app) work() (ops.Work, error) {
	s, err := a.store()
	if err != nil {
		return ops.Work{}, err
	}
	audit, err := a.auditor()
	return ops.Work{Store: s, Audit: audit}, err
}

func (a *app) listWork(c *cli.Context) error {
	queue, err := a.work()
	if err != nil {
		return err
	}
	all, err := queue.List(c.Context, store.WorkFilter{
		Agent: c.String("agent"), Source: c.String("source"), Status: store.WorkStatus(c.String("status")), Limit: int(c.Uint("limit")),
	})
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return a.printJSON(all)
	case len(all) == 0:
		a.say("There is no such work.")
		return nil
	}
	rows := make([][]string, len(all))
	for i, w := range all {
		rows[i] = []string{fmt.Sprint(w.ID), w.CreatedAt.Local().Format(time.DateTime), w.Source, cmp.Or(w.Channel, w.Agent), string(w.Lane), workStatus(w)}
	}
	return a.printTable([]string{"ID", "QUEUED", "SOURCE", "FOR", "LANE", "STATUS"}, rows)
}

func workStatus(w store.Work) string {
	switch {
	case w.Status == store.WorkDropped:
		return fmt.Sprintf("dropped(%s)", w.Reason)
	case w.Reason != "":
		return fmt.Sprintf("%s: %s", w.Status, w.Reason)
	}
	return string(w.Status)
}

func (a *app) showWork(c *cli.Context) error {
	queue, err := a.work()
	if err != nil {
		return err
	}
	w, err := queue.Get(c.Context, c.Args().First())
	if err != nil {
		return err
	}
	if caller := os.Getenv(home.EnvAgentID); caller != "" && caller != w.Agent {
		return fmt.Errorf("work %d is for %s, and this process belongs to another agent", w.ID, w.Agent)
	} else if c.Bool("json") {
		return a.printJSON(w)
	}
	when := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.Local().Format(time.DateTime)
	}
	for _, line := range [][2]string{
		{"status", workStatus(w)}, {"source", w.Source}, {"action", w.Action}, {"agent", w.Agent}, {"channel", w.Channel}, {"lane", string(w.Lane)},
		{"event", w.EventID}, {"approval", w.Approval}, {"attempt", fmt.Sprint(w.Attempt)},
		{"queued", when(w.CreatedAt)}, {"fired", when(w.FiredAt)}, {"finished", when(w.FinishedAt)},
	} {
		if line[1] != "" {
			fmt.Fprintf(a.stdout, "%-9s %s\n", line[0], text.Line(line[1]))
		}
	}
	if w.Prompt != "" {
		w.Input = "" // it is part of the prompt
	}
	for _, part := range [][2]string{{"Input", w.Input}, {"Prompt", w.Prompt}, {"Output", w.Output}, {"Standard error", w.Stderr}} {
		if content := strings.TrimSpace(part[1]); content != "" {
			fmt.Fprintf(a.stdout, "\n%s:\n    %s\n", part[0], strings.ReplaceAll(text.Block(content), "\n", "\n    "))
		}
	}
	return nil
}

func (a *app) changeWorkCommand(name, usage string, change func(_ ops.Work, _ context.Context, id, by string) (store.Work, error)) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, ArgsUsage: "ID", Before: operatorOnly,
		Description: "duduclaw work " + name + " 42",
		Flags:       []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			queue, err := a.work()
			if err != nil {
				return err
			}
			w, err := change(queue, c.Context, c.Args().First(), loginName())
			if err != nil {
				return err
			} else if c.Bool("json") {
				return a.printJSON(w)
			}
			a.say("Work %d is %s.", w.ID, w.Status)
			return nil
		},
	}
}
