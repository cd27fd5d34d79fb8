package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/console"
)

func (a *app) consoleCommand() *cli.Command {
	return &cli.Command{
		Name:  "console",
		Usage: "print a one-time link to the web console",
		Description: `The link signs you in to the console of the running serve, as an admin. It works
once, within 10 minutes. Other people sign in there with a key that has a role.

   duduclaw console
   duduclaw console --url https://console.example.com`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "url", Usage: "link to the console at `ORIGIN`, such as a proxy's or a tunnel's"},
			jsonFlag(),
		},
		Before: operatorOnly,
		Action: a.console,
	}
}

func (a *app) console(c *cli.Context) error {
	state, err := a.store()
	if err != nil {
		return err
	}
	link, err := console.NewLink(c.Context, a.located, state, c.String("url"), loginName())
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return a.printJSON(map[string]string{"url": link})
	}
	a.say("This link works once, within %.0f minutes:", console.LinkLifetime.Minutes())
	_, err = fmt.Fprintln(a.stdout, link)
	return err
}
