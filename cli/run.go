package cli

import (
	"errors"
	"os/exec"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/launch"
	"duduclaw.dev/duduclaw/schema/policy"
)

const maxPromptSize = 4 << 20

func (a *app) runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "start an agent's client with only its gated servers",
		ArgsUsage: "AGENT",
		Description: `Starts the client in the agent's workspace, or else here, and ends with its exit
status. In the explore lane the client's own tools can only read.

   duduclaw run nova --lane explore -p 'What changed since Monday?'`,
		Flags: []cli.Flag{
			laneFlag(),
			&cli.StringFlag{Name: "prompt", Aliases: []string{"p"}, Usage: "answer `PROMPT` and exit; \"-\" reads it from standard input"},
		},
		Action: a.run,
	}
}

func (a *app) run(c *cli.Context) error {
	agent := c.Args().First()
	lane, err := policy.ParseLane(string(laneOf(c)))
	if err = errors.Join(err, checkAgent(agent)); err != nil {
		return err
	}
	prompt, err := a.runPrompt(c)
	if err != nil {
		return err
	}
	opener, err := a.opener(a.warningLog())
	if err != nil {
		return err
	}
	err = launch.Run{Opener: opener, Agent: agent, Lane: lane, Prompt: prompt, Stdin: a.stdin, Stdout: a.stdout.file, Stderr: a.stderr}.Start(c.Context)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		return exitStatus(exit.ExitCode())
	}
	return err
}

func (a *app) runPrompt(c *cli.Context) (string, error) {
	prompt := c.String("prompt")
	if prompt == "-" {
		data, err := a.readText(c.Context, "the prompt", maxPromptSize)
		if err != nil {
			return "", err
		}
		prompt = string(data)
	}
	if c.IsSet("prompt") && strings.TrimSpace(prompt) == "" {
		return "", errors.New("the prompt is empty; give one, or leave out -p for an interactive session")
	}
	return prompt, nil
}
