package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
)

// TestCommandReference keeps the reference in step with the commands. UPDATE=1 rewrites it.
func TestCommandReference(t *testing.T) {
	t.Parallel()
	const path = "../docs/reference/commands.md"
	root := new(app).root()
	var page strings.Builder
	page.WriteString("# Command reference\n\n<!-- Generated from the commands by `UPDATE=1 go test ./cli`. -->\n\n" +
		"Data goes to stdout and messages to stderr. Exit status 0 is success and 1 is failure. Flags may follow arguments.\n" +
		"Every command takes these:\n")
	describeFlags(&page, root.Flags)
	describeCommands(&page, root.Name, root.Commands)

	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile(path, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if kept, err := os.ReadFile(path); string(kept) != page.String() {
		t.Errorf("%s is out of date (%v); run UPDATE=1 go test ./cli -run Reference", path, err)
	}
}

func describeCommands(page *strings.Builder, parent string, commands []*cli.Command) {
	for _, command := range commands {
		name := parent + " " + command.Name
		if describeCommands(page, name, command.Subcommands); command.Hidden || command.Subcommands != nil {
			continue
		}
		fmt.Fprintf(page, "\n## `%s`\n\n%s%s.\n", strings.TrimSpace(name+" "+command.ArgsUsage), strings.ToUpper(command.Usage[:1]), command.Usage[1:])
		if command.Description != "" {
			// Help indents its examples, unless there is nothing else. Four spaces make them code here.
			lines := strings.Split(command.Description, "\n")
			for i, line := range lines {
				if strings.HasPrefix(line, "  ") || strings.HasPrefix(line, "duduclaw ") {
					lines[i] = "    " + strings.TrimLeft(line, " ")
				}
			}
			fmt.Fprintf(page, "\n%s\n", strings.Join(lines, "\n"))
		}
		describeFlags(page, command.VisibleFlags())
	}
}

func describeFlags(page *strings.Builder, flags []cli.Flag) {
	if len(flags) > 0 {
		page.WriteString("\n| Flag | Meaning |\n|---|---|\n")
	}
	for _, flag := range flags {
		spelling, meaning, _ := strings.Cut(flag.String(), "\t")
		spelling, _, _ = strings.Cut(spelling, " [")
		fmt.Fprintf(page, "| `%s` | %s |\n", spelling, strings.ReplaceAll(meaning, "|", `\|`))
	}
}
