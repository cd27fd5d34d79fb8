package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/compiler/importer"
	"duduclaw.dev/duduclaw/runtime/ops"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) importCommand() *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "turn a client's MCP servers into config",
		ArgsUsage: "FILE",
		Description: `Writes a new CUE file, moves credentials into secrets/, and reports whatever
it does not carry over. The next apply replaces the entries in FILE.

   duduclaw import --agent nova ~/app/.mcp.json
   duduclaw apply`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "agent", Usage: "grant the servers to `AGENT`, new or not"},
			&cli.StringFlag{Name: "from", Usage: fmt.Sprintf("read FILE as `CLIENT` does, one of %s (default: tell by the file)", importer.Clients())},
			&cli.StringFlag{Name: "scope", Usage: "in ~/.claude.json, read the servers of `SCOPE`: user, or a project's directory"},
			dryRunFlag(), tagFlag(), jsonFlag(),
		},
		Before: operatorOnly,
		Action: a.importFile,
	}
}

func (a *app) importFile(c *cli.Context) error {
	editor, err := a.editorFor(c)
	if err != nil {
		return err
	}
	file, err := a.readClientFile(c)
	if err != nil {
		return err
	}
	result, err := editor.PrepareImport(c.Context, c.String("agent"), c.Args().First(), file)
	if err != nil {
		return err
	}
	if !c.Bool("json") {
		a.reportImport(result)
	}
	if result.Addition == nil {
		if c.Bool("json") {
			err = a.printJSON(result)
		}
		return errors.Join(err, errors.New("no server was imported, and nothing was written"))
	}
	next := `run "duduclaw apply"`
	if result.TakesOver {
		next += ", which replaces the imported entries in " + c.Args().First() + " and keeps a sealed copy"
	}
	return a.commitAddition(c, result.Addition, result, next)
}

// readClientFile asks which scope is meant, where there are several and someone to ask.
func (a *app) readClientFile(c *cli.Context) (*importer.File, error) {
	path, err := filepath.Abs(c.Args().First())
	if err != nil {
		return nil, err
	}
	options := importer.Options{Path: path, Client: schema.Runtime(c.String("from")), Scope: c.String("scope")}
	if strings.HasPrefix(options.Scope, ".") {
		if options.Scope, err = filepath.Abs(options.Scope); err != nil {
			return nil, err
		}
	}
	file, err := importer.Read(options)
	if err != nil || options.Scope != "" || len(file.Projects) == 0 || !a.canAsk(c) {
		return file, err
	}
	scopes := append([]string{importer.UserScope}, file.Projects...)
	chosen, err := a.choose(c.Context, "Whose servers are meant?", scopes)
	if err != nil {
		return nil, err
	}
	options.Scope = scopes[chosen]
	return importer.Read(options)
}

func (a *app) reportImport(result *ops.Import) {
	a.say("Read as a file of %s.", result.Client)
	for _, server := range result.Servers {
		switch entry := text.Line(server.Entry); {
		case server.LeftOut != "":
			a.say("  - %s is left out: %s", entry, text.Line(server.LeftOut))
		case server.Server != server.Entry:
			a.say("  + %s, renamed from %q", server.Server, server.Entry)
		default:
			a.say("  + %s", entry)
		}
		for _, note := range server.Notes {
			a.say("      %s", text.Line(note))
		}
	}
	for _, note := range result.Notes {
		a.say("Note: %s", text.Line(note))
	}
}
