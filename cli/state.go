package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/urfave/cli/v2"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

func (a *app) stateCommand() *cli.Command {
	return &cli.Command{
		Name:  "state",
		Usage: "back up the store, or move it to another",
		Subcommands: []*cli.Command{{
			Name: "export", ArgsUsage: "[FILE]", Usage: "write all that the store holds to a new file, or to stdout",
			Description: `The export is sealed to this home's identity.key, and is of no use without it.
It is safe to take while serve runs.

   duduclaw state export backup.age`,
			Flags:  []cli.Flag{&cli.BoolFlag{Name: "local", Usage: "export this home's state.db, though the config now names PostgreSQL"}},
			Before: operatorOnly, Action: a.exportState,
		}, {
			Name: "import", ArgsUsage: "[FILE]", Usage: "fill an empty store from an export, in a file or on stdin",
			Description: `Fills the store that the applied config names, SQLite or PostgreSQL. It refuses
one that holds anything, so run it before serve.

   duduclaw state import backup.age`,
			Before: operatorOnly, Action: a.importState,
		}},
	}
}

func (a *app) exportState(c *cli.Context) error {
	h, err := a.home()
	if err != nil {
		return err
	}
	// With the wrong key, the export would be one that the right key does not open.
	if _, err := h.ReadRuntimeSecrets(); errors.Is(err, home.ErrOtherIdentity) {
		return err
	}
	source := store.New(h)
	if c.Bool("local") {
		source = store.At(h, "")
	}
	defer source.Close()
	if _, err := os.Stat(h.StatePath()); err != nil && !source.Shared() {
		return fmt.Errorf("there is no state to export: %w", err)
	}
	var rows int
	path := cmp.Or(c.Args().First(), "-")
	switch {
	case path != "-":
		err = writeNewFile(path, func(file *os.File) (err error) {
			rows, err = source.Export(c.Context, file)
			return err
		})
	case isTerminal(a.stdout):
		err = errors.New("it is not text; name a file to write")
	default:
		rows, err = source.Export(c.Context, a.stdout)
	}
	if err != nil {
		return fmt.Errorf("cannot write the export: %w", err)
	}
	a.say("Exported %s from %s. Only %s opens the export, so keep a copy of that too, elsewhere.",
		text.Count(rows, "row"), storeKind(source), h.IdentityPath())
	return a.recordTransfer("state_exported", rows)
}

// writeNewFile leaves no file behind if write fails.
func writeNewFile(path string, write func(*os.File) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, home.FileMode)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists; choose another name", path)
	} else if err != nil {
		return err
	}
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func (a *app) importState(c *cli.Context) error {
	target, err := a.store()
	if err != nil {
		return err
	}
	export := a.stdin
	if path := cmp.Or(c.Args().First(), "-"); path != "-" {
		if export, err = os.Open(path); err != nil {
			return err
		}
		defer export.Close()
	} else if isTerminal(export) {
		return errors.New("name the export to import")
	}
	rows, err := target.Import(c.Context, export)
	if err != nil {
		return fmt.Errorf("cannot import %s: %w", export.Name(), err)
	}
	a.say("Imported %s into %s.", text.Count(rows, "row"), storeKind(target))
	return a.recordTransfer("state_imported", rows)
}

func storeKind(s *store.Store) string {
	if s.Shared() {
		return "PostgreSQL"
	}
	return "this home's state.db"
}

func (a *app) recordTransfer(event string, rows int) error {
	audit, err := a.auditor()
	if err != nil {
		return err
	}
	return audit.Record(home.AuditRecord{Event: event, Actor: loginName(), Count: rows})
}
