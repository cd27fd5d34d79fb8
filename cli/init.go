package cli

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/ops"
)

func (a *app) initCommand() *cli.Command {
	return &cli.Command{
		Name:        "init",
		Usage:       "start a config",
		Description: "Writes duduclaw.cue, with one agent and this host's public key. It overwrites nothing.\n\n   duduclaw -C agents init --name acme",
		Flags:       []cli.Flag{&cli.StringFlag{Name: "name", Usage: "call the config `NAME` (default: the directory's name)"}},
		Before:      operatorOnly,
		Action:      a.writeStarter,
	}
}

func (a *app) writeStarter(c *cli.Context) error {
	h, err := a.home()
	if err != nil {
		return err
	}
	path, err := ops.WriteStarter(c.Context, h, a.configDir, c.String("name"))
	if err != nil {
		return err
	}
	command := "duduclaw"
	if a.configDir != "." {
		command += fmt.Sprintf(" -C %q", a.configDir)
	}
	a.say("Wrote %s. Try next:\n\n  %[2]s plan\n  %[2]s apply\n  %[2]s tools assistant", path, command)
	return nil
}
