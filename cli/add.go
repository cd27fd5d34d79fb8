package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/registry"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) addCommand() *cli.Command {
	return &cli.Command{
		Name:      "add",
		Usage:     "add a server from the registry, a file, a URL or a preset",
		ArgsUsage: "SOURCE",
		Description: `SOURCE is a registry's NAME or NAME@VERSION, a server.json or manifest as a file
or URL, a server's own URL, or a preset. Nothing is run: add writes a CUE file
with the version pinned, for you to review and apply.

   duduclaw add --agent nova playwright
   duduclaw add --agent nova io.github.github/github-mcp-server --as remote --secret Authorization=github_token`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "agent", Usage: "grant the server to `AGENT`, new or not"},
			&cli.StringFlag{Name: "name", Usage: "call the server `NAME`"},
			&cli.StringFlag{Name: "as", Usage: "install it as `KIND`: remote, package, npm, pypi, oci or nuget"},
			&cli.StringSliceFlag{Name: "set", Usage: "give a setting a value, as `NAME=VALUE`"},
			&cli.StringSliceFlag{Name: "secret", Usage: "take a setting from a secret, as `NAME=SECRET`"},
			dryRunFlag(), tagFlag(), jsonFlag(),
		},
		Before: operatorOnly,
		Action: a.add,
	}
}

func (a *app) add(c *cli.Context) (err error) {
	request := ops.InstallRequest{Agent: c.String("agent"), Name: c.String("name"), Option: c.String("as")}
	if request.Values, err = assignments(c, "set"); err != nil {
		return err
	}
	if request.Secrets, err = assignments(c, "secret"); err != nil {
		return err
	}
	editor, err := a.editorFor(c)
	if err != nil {
		return err
	}
	listing, err := describeSource(c.Context, editor, c.Args().First())
	if err != nil {
		return err
	}
	if a.canAsk(c) {
		if err := a.completeInstall(c.Context, listing, &request); err != nil {
			return err
		}
	}
	install, err := editor.PrepareInstall(c.Context, listing, request)
	if err != nil {
		return err
	}
	if !c.Bool("json") {
		a.reportInstall(listing, install, request)
	}
	next := `run "duduclaw apply"`
	if install.SignsIn {
		next += fmt.Sprintf(` and, if the server asks for it, "duduclaw login %s %s"`, request.Agent, install.Server)
	}
	return a.commitAddition(c, install.Addition, install, next)
}

func describeSource(ctx context.Context, editor *ops.Editor, source string) (*ops.Listing, error) {
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		return ops.DescribeFile(source)
	}
	return editor.Describe(ctx, source)
}

func assignments(c *cli.Context, flag string) (map[string]string, error) {
	assigned := map[string]string{}
	for _, assignment := range c.StringSlice(flag) {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return nil, usageError(c, fmt.Errorf("--%s takes a setting's name, = and what it is to be", flag), false)
		}
		assigned[strings.TrimLeft(name, "-")] = value
	}
	return assigned, nil
}

// completeInstall asks for the option, for what it needs, and for the credentials that it can take.
func (a *app) completeInstall(ctx context.Context, listing *ops.Listing, request *ops.InstallRequest) error {
	var ids, labels []string
	for _, option := range listing.Options {
		if option.Problem == "" {
			ids, labels = append(ids, option.ID), append(labels, option.ID+"  "+option.Target)
		}
	}
	if request.Option == "" && len(ids) > 1 {
		chosen, err := a.choose(ctx, "How should it run?", labels)
		if err != nil {
			return err
		}
		request.Option = ids[chosen]
	}
	option, err := listing.Choose(request.Option)
	for _, setting := range option.Settings {
		if err == nil && !request.Has(setting.Name) && (setting.Needed() || setting.Secret) {
			request.Values[setting.Name], err = a.askSetting(ctx, setting)
		}
	}
	return err
}

func (a *app) askSetting(ctx context.Context, setting registry.Setting) (string, error) {
	if setting.Description != "" {
		a.say("%s", text.Line(text.Clip(setting.Description, 400)))
	}
	prompt, ask := setting.Name, a.askLine
	switch {
	case !setting.Needed():
		prompt += " (Enter to skip)"
	case setting.Choices != nil:
		prompt += " (" + strings.Join(setting.Choices, ", ") + ")"
	case setting.Example != "":
		prompt += " (such as " + setting.Example + ")"
	}
	if setting.Secret {
		ask = a.readSecret
	}
	for {
		if answer, err := ask(ctx, text.Line(prompt)); err != nil || answer != "" || !setting.Needed() {
			return answer, err
		}
	}
}

func (a *app) reportInstall(listing *ops.Listing, install *ops.Install, request ops.InstallRequest) {
	a.say("%s: %s", install.Server, text.Line(install.Runs))
	for _, note := range install.Notes {
		a.say("Note: %s", text.Line(note))
	}
	var others, optional []string
	for _, option := range listing.Options {
		if option.ID != install.Option && option.Problem == "" && request.Option == "" {
			others = append(others, "--as "+option.ID)
		}
		for _, setting := range option.Settings {
			if option.ID == install.Option && !request.Has(setting.Name) {
				optional = append(optional, setting.Name)
			}
		}
	}
	if others != nil {
		a.say("It can also be added with %s.", text.Line(strings.Join(others, " or ")))
	}
	if optional != nil {
		a.say("Optional settings, for --set and --secret: %s.", text.Line(strings.Join(optional, ", ")))
	}
}
