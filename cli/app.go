// Package cli is duduclaw's command line: flags, wiring and printing, with a
// file for each command. Data goes to stdout and messages to stderr.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// An app is one run of the command line.
type app struct {
	stdin  *os.File
	stdout *output
	stderr io.Writer

	configDir string // -C
	homeDir   string // --home
	located   *home.Home
	state     *store.Store
	audit     *home.AuditLog
	cleanups  []func() error
}

// An exitStatus ends a command that has said all there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs the command line and returns the exit status.
func Main(args []string) int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // catching it would undo nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal is not caught

	a := &app{stdin: os.Stdin, stdout: &output{file: os.Stdout}, stderr: os.Stderr}
	root := a.root()
	err := root.RunContext(withEvaluator(ctx), arrangeArgs(root, args))
	err = cmp.Or(err, a.stdout.err)
	for _, cleanup := range slices.Backward(a.cleanups) {
		if cleanupErr := cleanup(); err == nil {
			err = cleanupErr
		}
	}
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	a.printError(err)
	return 1
}

func (a *app) root() *cli.App {
	root := &cli.App{
		Name:      "duduclaw",
		Usage:     "the declarative control plane for AI agents' MCP tools",
		Version:   schema.Version(),
		Writer:    a.stdout,
		ErrWriter: a.stderr,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "C", Value: ".", Usage: "read the config in `DIR`", Destination: &a.configDir},
			&cli.StringFlag{Name: "home", Usage: "keep state in `DIR` (default: $DUDUCLAW_HOME, else ~/.duduclaw)", Destination: &a.homeDir},
		},
		Commands: slices.Concat(
			category("1. Write", a.initCommand(), a.importCommand(), a.searchCommand(), a.addCommand(), a.schemaCommand(), a.secretCommand()),
			category("2. Check", a.validateCommand(), a.testCommand(), a.explainCommand(), a.evaluateCommand()),
			category("3. Change", a.planCommand(), a.applyCommand(), a.lockCommand()),
			category("4. Run", a.serveCommand(), a.httpServerCommand(), a.runCommand(), a.consoleCommand(), a.proxyCommand()),
			category("5. Operate", a.loginCommand(), a.logoutCommand(), a.statusCommand(), a.doctorCommand(), a.toolsCommand(), a.callCommand(),
				a.approvalsCommand(), a.eventsCommand(), a.workCommand(), a.auditCommand(), a.stateCommand(), a.completionCommand()),
		),
		EnableBashCompletion:      true,
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {}, // Main reports errors, after cleaning up
		OnUsageError:              usageError,
		Action:                    requireSubcommand,
	}
	adopt(root.Commands)
	return root
}

func category(name string, commands ...*cli.Command) []*cli.Command {
	for _, command := range commands {
		command.Category = name
	}
	return commands
}

// home is the home that the flags name. It may not exist yet.
func (a *app) home() (_ *home.Home, err error) {
	if a.located == nil {
		a.located, err = home.Locate(a.homeDir)
	}
	return a.located, err
}

// onExit has cleanup run when the command ends, last first.
func (a *app) onExit(cleanup func() error) { a.cleanups = append(a.cleanups, cleanup) }
