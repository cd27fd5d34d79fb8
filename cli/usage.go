package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/schema/text"
)

// commandHelp is the library's help without the category, which only orders the list of commands.
const commandHelp = `NAME:
   {{template "helpNameTemplate" .}}

USAGE:
   {{template "usageTemplate" .}}{{if .Description}}

DESCRIPTION:
   {{template "descriptionTemplate" .}}{{end}}{{if .VisibleCommands}}

COMMANDS:{{template "visibleCommandTemplate" .}}{{end}}

OPTIONS:{{template "visibleFlagTemplate" .}}
`

// adopt gives every command the same help, and the same answers to a mistaken command line.
func adopt(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError = usageError
		command.HideHelpCommand = true // "help" may be an agent's name
		command.CustomHelpTemplate = commandHelp
		for _, flag := range command.Flags {
			if toggle, ok := flag.(*cli.BoolFlag); ok {
				toggle.DisableDefaultText = true
			}
		}
		if action := command.Action; action == nil {
			command.Action = requireSubcommand
		} else {
			command.Action = func(c *cli.Context) error {
				if err := checkArgs(c); err != nil {
					return err
				}
				return action(c)
			}
		}
		adopt(command.Subcommands)
	}
}

func usageError(c *cli.Context, err error, _ bool) error {
	return fmt.Errorf(`%w; see "%s --help"`, err, c.Command.HelpName)
}

func requireSubcommand(c *cli.Context) error {
	if !c.Args().Present() {
		if c.Command.Name == c.App.Name {
			return cli.ShowAppHelp(c)
		}
		return cli.ShowSubcommandHelp(c)
	}
	var names []string
	for _, command := range c.Command.VisibleCommands() {
		names = append(names, command.Name)
	}
	name := c.Args().First()
	return usageError(c, fmt.Errorf("unknown command %q%s", name, text.DidYouMean(name, names)), false)
}

// checkArgs checks the number of arguments against the command's ArgsUsage, in
// which optional ones are in brackets and a repeated one ends in "...".
func checkArgs(c *cli.Context) error {
	usage := strings.Fields(c.Command.ArgsUsage)
	required := slices.IndexFunc(usage, func(arg string) bool { return strings.HasPrefix(arg, "[") })
	if required < 0 {
		required = len(usage)
	}
	if c.NArg() < required || c.NArg() > len(usage) && !strings.Contains(c.Command.ArgsUsage, "...") {
		return fmt.Errorf("wrong number of arguments; usage: %s", strings.TrimSpace(c.Command.HelpName+" "+c.Command.ArgsUsage))
	}
	return nil
}

// arrangeArgs moves each flag to just after the command that defines it, as
// the parser takes whatever follows an argument for more arguments.
func arrangeArgs(root *cli.App, args []string) []string {
	if last := args[len(args)-1]; last == "--generate-bash-completion" {
		return args
	}
	commands := []*cli.Command{{Flags: root.Flags, Subcommands: root.Commands}}
	words := [][]string{{args[0]}} // for each command, its name and flags
	var operands []string
	for rest := args[1:]; len(rest) > 0; rest = rest[1:] {
		arg, last := rest[0], len(commands)-1
		switch sub := commands[last].Command(arg); {
		case arg == "--":
			operands, rest = append(operands, rest[1:]...), rest[:1]
		case (arg == "-h" || arg == "--help") && len(commands[last].Subcommands) == 0:
			return append(slices.Concat(words...), arg) // the parser would take an argument for a topic
		case len(arg) > 1 && arg[0] == '-':
			owner, takesValue := findFlag(commands, arg)
			words[owner] = append(words[owner], arg)
			if takesValue && len(rest) == 1 {
				return slices.Concat(words[:owner+1]...) // the parser says that the value is missing
			} else if takesValue {
				words[owner], rest = append(words[owner], rest[1]), rest[1:]
			}
		case sub != nil && operands == nil:
			commands, words = append(commands, sub), append(words, []string{arg})
		default:
			operands = append(operands, arg)
		}
	}
	if slices.ContainsFunc(operands, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		operands = slices.Insert(operands, 0, "--")
	}
	return append(slices.Concat(words...), operands...)
}

// findFlag returns the innermost command that defines a flag, else the last.
func findFlag(commands []*cli.Command, arg string) (owner int, takesValue bool) {
	name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
	for i, command := range slices.Backward(commands) {
		for _, flag := range command.Flags {
			if slices.Contains(flag.Names(), name) {
				_, isSwitch := flag.(*cli.BoolFlag)
				return i, !isSwitch && !hasValue
			}
		}
	}
	return len(commands) - 1, false
}
