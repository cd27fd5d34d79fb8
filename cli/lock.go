package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema/lockfile"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) lockCommand() *cli.Command {
	return &cli.Command{
		Name:      "lock",
		Usage:     "pin each server's tools in " + lockfile.Name,
		ArgsUsage: "[SERVER...]",
		Description: `Connects to the servers and records a digest of every tool. Once the file is
applied, a tool that is new or has changed is refused until it is locked again.

   duduclaw lock && git add duduclaw.lock && duduclaw apply`,
		Flags: []cli.Flag{
			tagFlag(), jsonFlag(),
			&cli.BoolFlag{Name: "check", Usage: "write nothing, and fail if the servers differ from the file"},
			&cli.BoolFlag{Name: "prune", Usage: "remove the tools that are no longer offered"},
		},
		Before: operatorOnly,
		Action: a.lock,
	}
}

func (a *app) lock(c *cli.Context) error {
	selection, err := a.selection(c)
	if err != nil {
		return err
	}
	loaded, err := a.load(c.Context, load.Options{Dir: a.configDir, Tags: selection.Tags})
	if err != nil {
		return err
	}
	if c.Bool("check") && loaded.Lock == nil {
		return fmt.Errorf(`there is no %s to check; write it with "duduclaw lock"`, lockfile.Name)
	}
	opener, err := a.opener(a.warningLog())
	if err != nil {
		return err
	}
	update, err := ops.UpdateLock(c.Context, opener, loaded, ops.LockOptions{Servers: c.Args().Slice(), Prune: c.Bool("prune")})
	if err != nil {
		return err
	}
	failures := []error{a.printLockUpdate(c, update)}
	for _, mishap := range update.Unreachable {
		result := "whose entry stays as it was"
		if loaded.Lock == nil || loaded.Lock.Servers[mishap.Server] == nil {
			result = "all of which a lock file refuses until you lock it or give it pin: false"
		}
		failures = append(failures, fmt.Errorf("cannot list the tools of %s, %s: %s", mishap.Server, result, mishap.Message))
	}
	written := false
	if !c.Bool("check") {
		written, err = update.Write()
	} else if update.Drifted() {
		err = fmt.Errorf(`the servers differ from %s; review the changes, and accept them with "duduclaw lock"`, lockfile.Name)
	}
	switch failure := errors.Join(append(failures, err)...); {
	case written && err == nil:
		a.say(`Wrote %s, with %s. Commit it, and run "duduclaw apply".`, lockfile.Name, text.Count(update.Tools, "tool"))
		return failure
	case failure != nil:
		return failure
	case loaded.Lock == nil:
		a.say("There is no server to lock.")
	default:
		a.say("%s is up to date, with %s.", lockfile.Name, text.Count(update.Tools, "tool"))
	}
	return nil
}

func (a *app) printLockUpdate(c *cli.Context, update *ops.LockUpdate) error {
	for _, mishap := range update.Warnings {
		a.warn("%s: %s", mishap.Server, mishap.Message)
	}
	if c.Bool("json") {
		return a.printJSON(update)
	}
	for _, change := range update.Changes {
		tool := text.Line(change.Server + "." + change.Tool)
		switch change.Action {
		case ops.LockAdded:
			fmt.Fprintf(a.stdout, "+ %s (%s)\n", tool, describeHints(*change.After))
		case ops.LockChanged:
			fmt.Fprintf(a.stdout, "~ %s: its definition changed\n", tool)
			if *change.Before != *change.After {
				fmt.Fprintf(a.stdout, "    annotations: %s -> %s\n", describeHints(*change.Before), describeHints(*change.After))
			}
			fmt.Fprintf(a.stdout, "    description now: %q\n", text.Clip(change.Description, 4000))
		case ops.LockRemoved:
			fmt.Fprintf(a.stdout, "- %s\n", tool)
		case ops.LockKept:
			fmt.Fprintf(a.stdout, "  %s is no longer offered; --prune removes it\n", tool)
		}
	}
	return nil
}

func describeHints(hints policy.Hints) string {
	var words []string
	if hints.ReadOnly {
		words = append(words, "read-only")
	}
	if hints.Destructive {
		words = append(words, "destructive")
	}
	if words == nil {
		return "no hints"
	}
	return strings.Join(words, ", ")
}
