package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/bridge"
	"duduclaw.dev/duduclaw/bridge/oauth"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) loginCommand() *cli.Command {
	return &cli.Command{
		Name:      "login",
		Usage:     "sign an agent in to a remote server",
		ArgsUsage: "AGENT SERVER",
		Description: `Opens a browser and stores the tokens sealed. Running clients pick them up without a restart.
For a server with a bearer token or no auth, it checks that the server accepts the agent.

   duduclaw login nova tracker
   duduclaw login --no-browser nova tracker`,
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "no-browser", Usage: "print the address to open, and accept the final one pasted back"}},
		Before: operatorOnly,
		Action: a.login,
	}
}

func accountArgs(c *cli.Context) oauth.Account {
	return oauth.Account{Agent: c.Args().Get(0), Server: c.Args().Get(1)}
}

func (a *app) login(c *cli.Context) error {
	opener, err := a.opener(a.warningLog())
	if err != nil {
		return err
	}
	login, err := ops.NewLogin(opener, accountArgs(c), loginName())
	if err != nil {
		return err
	}
	if login.Server.Auth.OAuth != nil {
		outcome, err := a.runGrant(c, opener, login)
		if err == nil {
			a.reportSignIn(login, outcome)
		}
		if !errors.Is(err, oauth.ErrNoProvider) {
			return err
		}
	}
	if err := login.Check(c.Context); err != nil {
		return err
	}
	if login.Server.Auth.Bearer != (schema.Value{}) {
		a.say("%s accepts the bearer token of %s.", login.Name, login.Agent)
	} else {
		a.say("%s accepts %s without a sign-in.", login.Name, login.Agent)
	}
	return nil
}

func (a *app) runGrant(c *cli.Context, opener *bridge.Opener, login *ops.Login) (oauth.Outcome, error) {
	switch login.Server.Auth.OAuth.Grant {
	case schema.GrantClient:
		return login.AsClient(c.Context)
	case schema.GrantDevice:
		return login.ByDevice(c.Context, func(prompt oauth.DevicePrompt) {
			a.say("To sign %s in to %s, open this address on any device and enter the code %s:", login.Agent, login.Name, text.Line(prompt.Code))
			a.showAddress(c, prompt.URL)
		})
	}
	return a.loginInBrowser(c, opener, login)
}

// showAddress prints an address on a line of its own, and opens it unless told not to.
func (a *app) showAddress(c *cli.Context, address string) {
	fmt.Fprintln(a.stdout, text.Line(address))
	if c.Bool("no-browser") {
		return
	}
	if err := openBrowser(address); err != nil {
		a.warn("cannot open a browser (%v); open the address yourself", err)
	}
}

func (a *app) reportSignIn(login *ops.Login, outcome oauth.Outcome) {
	scopes := ""
	if len(outcome.Scopes) > 0 {
		scopes = " (" + text.Line(strings.Join(outcome.Scopes, ", ")) + ")"
	}
	a.say("Signed %s in to %s%s.", login.Agent, login.Name, scopes)
	if outcome.Renewable {
		return
	}
	end := "when the server stops accepting the token"
	if !outcome.Expires.IsZero() {
		end = "at " + outcome.Expires.Local().Format(time.DateTime)
	}
	a.warn("the provider gave no refresh token, so this sign-in ends %s; under auth.oauth, try offline_access: true, "+
		`or authorize_params: {access_type: "offline", prompt: "consent"}`, end)
}
