package cli

import (
	"io"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/load"
)

func (a *app) schemaCommand() *cli.Command {
	return &cli.Command{
		Name:  "schema",
		Usage: "print the CUE schema that a config is checked against",
		Description: "A config needs no import, but may import it as \"" + load.SchemaImport + "\".\n\n" +
			"   duduclaw schema --markdown | less",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "markdown", Usage: "print a table of the fields"}},
		Action: func(c *cli.Context) (err error) {
			page := load.SchemaSource()
			if c.Bool("markdown") {
				if page, err = load.Reference(); err != nil {
					return err
				}
			}
			_, err = io.WriteString(a.stdout, page)
			return err
		},
	}
}
