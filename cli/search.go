package cli

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) searchCommand() *cli.Command {
	return &cli.Command{
		Name:      "search",
		Usage:     "find servers in the MCP registry",
		ArgsUsage: "QUERY",
		Description: `Lists the servers whose names contain QUERY, in the official registry or the one
that registry.url names. Answers are cached for 10 minutes.

   duduclaw search github`,
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "limit", Value: 30, Usage: "list at most `N` servers; 0 is all"},
			&cli.StringFlag{Name: "cursor", Usage: "go on from `CURSOR`, where an earlier search stopped"},
			tagFlag(), jsonFlag(),
		},
		Action: a.search,
	}
}

func (a *app) search(c *cli.Context) error {
	if c.Int("limit") < 0 {
		return usageError(c, errors.New("--limit cannot be negative"), false)
	}
	editor, err := a.editor(c)
	if err != nil {
		return err
	}
	results, err := editor.Search(c.Context, c.Args().First(), c.String("cursor"), c.Int("limit"))
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return a.printJSON(results)
	case len(results.Servers) == 0:
		a.say("No server's name contains %q. The registry searches names only, so try one word.", c.Args().First())
		return nil
	}
	var rows [][]string
	for _, listing := range results.Servers {
		rows = append(rows, searchRow(listing))
	}
	if err := a.printTable([]string{"NAME", "VERSION", "PACKAGES", "REMOTE", "REQUIRES", "REPOSITORY", "CANNOT INSTALL"}, rows); err != nil {
		return err
	}
	if results.NextCursor != "" {
		a.say("There are more: add --limit 0 for all, or --cursor %q for the next.", results.NextCursor)
	}
	return nil
}

func searchRow(listing ops.Listing) []string {
	var packages, remotes, required []string
	for _, option := range listing.Options {
		if option.Kind == "remote" {
			remotes = append(remotes, option.Target)
		} else {
			packages = append(packages, option.Kind)
		}
		for _, setting := range option.Settings {
			if setting.Needed() && option.Problem == "" && !slices.Contains(required, setting.Name) {
				required = append(required, setting.Name)
			}
		}
	}
	cell := func(words ...string) string {
		return cmp.Or(text.Clip(strings.Join(slices.Compact(words), ","), 80), "-")
	}
	return []string{
		text.Clip(listing.Name, 200), cell(listing.Version), cell(packages...), cell(remotes...), cell(required...), cell(listing.Repository), text.Clip(listing.Problem, 200),
	}
}
