package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/runtime/ops"
)

func (a *app) secretCommand() *cli.Command {
	return &cli.Command{
		Name:  "secret",
		Usage: "keep the encrypted secrets that are committed with the config",
		Subcommands: []*cli.Command{{
			Name: "set", ArgsUsage: "NAME", Usage: "encrypt a value from stdin, or from a hidden prompt",
			Description: "One final newline is dropped.\n\n   gh auth token | duduclaw secret set github_token",
			Flags:       []cli.Flag{tagFlag()},
			Before:      beforeSecretSet, Action: a.withSecrets(a.secretSet),
		}, {
			Name: "generate", ArgsUsage: "NAME", Usage: "encrypt a new random value, and print it",
			Description: "The value has 256 random bits, and goes to stdout.\n\n   KEY=$(duduclaw secret generate dash_key)",
			Flags:       []cli.Flag{tagFlag(), &cli.BoolFlag{Name: "force", Usage: "replace a value that exists"}},
			Before:      operatorOnly, Action: a.withSecrets(a.secretGenerate),
		}, {
			Name: "list", Usage: "list the secrets, never their values",
			Description: "It runs no secret's command.\n\n   duduclaw secret list --json",
			Flags:       []cli.Flag{tagFlag(), jsonFlag()},
			Action:      a.withSecrets(a.secretList),
		}, {
			Name: "rekey", ArgsUsage: "[NAME...]", Usage: "encrypt secrets again after a change of recipients",
			Description: "No file is replaced until your key has opened each new one.\n\n   duduclaw secret rekey",
			Flags:       []cli.Flag{tagFlag()},
			Before:      operatorOnly, Action: a.withSecrets(a.secretRekey),
		}},
	}
}

func (a *app) withSecrets(action func(*cli.Context, ops.Secrets) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		h, err := a.home()
		if err != nil {
			return err
		}
		audit, err := a.auditor()
		if err != nil {
			return err
		}
		loaded, err := a.loadConfig(c)
		if err != nil {
			return err
		}
		return action(c, ops.Secrets{Home: h, Loaded: loaded, Audit: audit, Actor: loginName()})
	}
}

func beforeSecretSet(c *cli.Context) error {
	if c.NArg() > 1 || strings.Contains(c.Args().First(), "=") {
		return errors.New(`the value cannot be an argument, which other processes and your shell's history would see; run "duduclaw secret set NAME", and type it or pipe it in`)
	}
	return operatorOnly(c)
}

func (a *app) secretSet(c *cli.Context, keeper ops.Secrets) error {
	name := c.Args().First()
	if err := keeper.Check(name); err != nil {
		return err
	}
	value, err := a.readSecret(c.Context, name)
	if err != nil {
		return fmt.Errorf("secret %s was not set: %w", name, err)
	}
	if trimmed := strings.TrimSpace(value); trimmed != value && !strings.Contains(trimmed, "\n") {
		a.warn("the value starts or ends with white space, which is kept; if that is a slip, set it again")
	}
	return a.storeSecret(c.Context, keeper, name, value)
}

func (a *app) storeSecret(ctx context.Context, keeper ops.Secrets, name, value string) error {
	set, err := keeper.Set(ctx, name, value)
	if set.RecipientsFile != "" {
		a.say("The config had no recipients, so this host's public key is now in %s. Back up %s.", set.RecipientsFile, keeper.Home.IdentityPath())
	}
	if err != nil {
		return err
	}
	a.say(`Wrote secrets/%s.age. Commit it, and run "duduclaw apply".`, name)
	if !set.Readable {
		a.warn("no key on this host can read it back, as none is among its recipients")
	}
	return nil
}

func (a *app) secretGenerate(c *cli.Context, keeper ops.Secrets) error {
	name, value := c.Args().First(), ops.GenerateSecret()
	if _, err := os.Stat(secrets.Path(keeper.Loaded.Dir, name)); err == nil && !c.Bool("force") {
		return fmt.Errorf("secret %s already has a value; pass --force to replace it", name)
	}
	if err := a.storeSecret(c.Context, keeper, name, value); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.stdout, value)
	return err
}

func (a *app) secretList(c *cli.Context, keeper ops.Secrets) error {
	list := keeper.List(c.Context)
	if c.Bool("json") {
		return a.printJSON(list)
	}
	rows := make([][]string, len(list))
	for i, secret := range list {
		rows[i] = []string{secret.Name, secret.Source, secret.State, strings.Join(secret.Recipients, ", ")}
	}
	return a.printTable([]string{"NAME", "SOURCE", "STATE", "RECIPIENTS"}, rows)
}

func (a *app) secretRekey(c *cli.Context, keeper ops.Secrets) error {
	rekeyed, err := keeper.Rekey(c.Context, c.Args().Slice())
	if err != nil {
		return err
	}
	var exposed []string
	for _, secret := range rekeyed {
		a.say("Rekeyed secrets/%s.age.", secret.Name)
		if secret.Removed > 0 || !secret.Recorded {
			exposed = append(exposed, secret.Name)
		}
	}
	if len(rekeyed) == 0 {
		a.say("Every secret is already sealed for its recipients.")
	}
	if len(exposed) > 0 {
		a.warn(`any reader that was removed can still open the old files in git's history; to shut one out, get new values for %s, and give each to "duduclaw secret set"`, strings.Join(exposed, ", "))
	}
	return nil
}
