package cli

import (
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema/text"
)

func dryRunFlag() cli.Flag {
	return &cli.BoolFlag{Name: "dry-run", Usage: "print the CUE and leave the config as it is"}
}

func (a *app) editor(c *cli.Context) (*ops.Editor, error) {
	h, err := a.home()
	if err != nil {
		return nil, err
	}
	return ops.OpenEditor(c.Context, a.loadOptions(c), h)
}

// editorFor is editor for a command that needs --agent.
func (a *app) editorFor(c *cli.Context) (*ops.Editor, error) {
	if c.String("agent") == "" {
		return nil, usageError(c, errors.New("say which agent it is for, with --agent NAME"), false)
	}
	return a.editor(c)
}

// commitAddition writes an addition, or with --dry-run prints it. The report is for --json.
func (a *app) commitAddition(c *cli.Context, addition *ops.Addition, report any, next string) error {
	if !c.Bool("dry-run") {
		if err := addition.Commit(c.Context); err != nil {
			return err
		}
	}
	switch {
	case c.Bool("json"):
		return a.printJSON(report)
	case c.Bool("dry-run"):
		_, err := io.WriteString(a.stdout, addition.CUE)
		return err
	}
	a.say("Wrote %s.", filepath.Join(a.configDir, addition.File))
	if len(addition.Sealed) > 0 {
		a.say("Sealed %s into secrets/: %s.", text.Count(len(addition.Sealed), "value"), strings.Join(addition.Sealed, ", "))
	}
	for _, name := range addition.Unfilled {
		a.say(`Secret %s has no value yet; run "duduclaw secret set %[1]s".`, name)
	}
	a.say("Review it, then %s.", next)
	if len(addition.Unlocked) > 0 {
		a.say(`The config has a lock file, so the new tools are refused until you run "duduclaw lock %s" and apply.`, strings.Join(addition.Unlocked, " "))
	}
	return nil
}
