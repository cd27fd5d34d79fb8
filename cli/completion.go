package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
)

// Each script hands over the words before the cursor and the one under it, and offers files if it gets nothing back.
const (
	bashCompletion = `_duduclaw() {
	COMPREPLY=($(duduclaw completion --suggest -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _duduclaw duduclaw
`
	zshCompletion = `#compdef duduclaw
_duduclaw() {
	local -a found=(${(f)"$(duduclaw completion --suggest -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	compadd -a found || _files
}
if [[ $funcstack[1] = _duduclaw ]]; then _duduclaw; else compdef _duduclaw duduclaw; fi
`
	fishCompletion = `function __duduclaw
	set -l word (commandline -ct)
	set -l found (duduclaw completion --suggest -- (commandline -opc)[2..] "$word" 2>/dev/null)
	set -q found[1]; and printf '%s\n' $found; or __fish_complete_path "$word"
end
complete -c duduclaw -f -a '(__duduclaw)'
`
)

func (a *app) completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the script that completes commands, flags and agents in a shell",
		ArgsUsage: "bash|zsh|fish",
		Description: `   source <(duduclaw completion bash)    # in ~/.bashrc; likewise for zsh
   duduclaw completion fish > ~/.config/fish/completions/duduclaw.fish`,
		Flags: []cli.Flag{&cli.BoolFlag{Name: "suggest", Hidden: true, Action: a.printSuggestions}},
		Action: func(c *cli.Context) error {
			script, known := map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[c.Args().First()]
			if !known {
				return usageError(c, fmt.Errorf("name one of bash, zsh and fish, not %q", c.Args().First()), false)
			}
			_, err := fmt.Fprint(a.stdout, script)
			return err
		},
	}
}

// printSuggestions ends the command, as its arguments are then the words of another command line.
func (a *app) printSuggestions(c *cli.Context, _ bool) error {
	if c.Args().Present() {
		fmt.Fprint(a.stdout, a.suggest(c.App, c.Args().Slice()))
	}
	return exitStatus(0)
}

// suggest gives, a line each, what the last of the words could become.
func (a *app) suggest(root *cli.App, words []string) (lines string) {
	commands := []*cli.Command{{Flags: root.Flags, Subcommands: root.Commands}}
	var operands []string
	var pending string // a flag that awaits its value
	for _, word := range words[:len(words)-1] {
		switch sub := commands[len(commands)-1].Command(word); {
		case pending == "--home":
			a.homeDir, pending = word, ""
		case pending != "":
			pending = ""
		case strings.HasPrefix(word, "-"):
			if _, takesValue := findFlag(commands, word); takesValue {
				pending = word
			}
		case sub != nil && operands == nil:
			commands = append(commands, sub)
		default:
			operands = append(operands, word)
		}
	}
	command, word := commands[len(commands)-1], words[len(words)-1]
	var candidates []string
	switch usage := strings.Fields(command.ArgsUsage); {
	case pending != "":
		candidates = a.namesOf(strings.ToUpper(strings.TrimLeft(pending, "-")), nil)
	case strings.HasPrefix(word, "-"):
		for _, flag := range slices.Concat(command.VisibleFlags(), commands[0].Flags) {
			name := flag.Names()[0]
			candidates = append(candidates, "--"[:min(len(name), 2)]+name)
		}
	case len(operands) < len(usage):
		candidates = a.namesOf(strings.Trim(usage[len(operands)], "[]."), operands)
	default:
		for _, sub := range command.VisibleCommands() {
			candidates = append(candidates, sub.Name)
		}
	}
	slices.Sort(candidates)
	for _, candidate := range slices.Compact(candidates) {
		if strings.HasPrefix(candidate, word) {
			lines += candidate + "\n"
		}
	}
	return lines
}

// namesOf lists what a placeholder such as AGENT can stand for, by the applied config.
func (a *app) namesOf(placeholder string, operands []string) []string {
	var config schema.Config
	if h, err := a.home(); err == nil {
		applied, _ := h.ReadApplied() // with none, there are no names
		config = cmp.Or(applied, new(home.Applied)).Config
	}
	switch {
	case strings.Contains(placeholder, "|"):
		return strings.Split(placeholder, "|")
	case placeholder == "LANE":
		return []string{string(policy.Normal), string(policy.Explore)}
	case placeholder == "AGENT":
		return slices.Collect(maps.Keys(config.Agents))
	case placeholder == "SERVER" && len(operands) > 0:
		return slices.Collect(maps.Keys(config.Agents[operands[0]].Servers))
	case placeholder == "SERVER":
		return slices.Collect(maps.Keys(config.Servers))
	}
	return nil
}
