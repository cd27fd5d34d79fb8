package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

// An output remembers a write that failed, so that no command succeeds with its report lost.
type output struct {
	file *os.File
	err  error
}

func (o *output) Write(data []byte) (int, error) {
	n, err := o.file.Write(data)
	o.err = cmp.Or(o.err, err)
	return n, err
}

// Fd lets isTerminal see the file.
func (o *output) Fd() uintptr { return o.file.Fd() }

func jsonFlag() cli.Flag { return &cli.BoolFlag{Name: "json", Usage: "print JSON"} }

// printJSON writes a report to stdout. A nil slice is an empty array, and a server's JSON is passed on with its flaws.
func (a *app) printJSON(value any) error {
	data, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return err
	}
	_, err = a.stdout.Write(append(data, '\n'))
	return err
}

// printTable writes aligned columns to stdout. Cells may hold others' text.
func (a *app) printTable(header []string, rows [][]string) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(header, "\t"))
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Line(cell)
		}
		fmt.Fprintln(table, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	return table.Flush()
}

// say writes a line to stderr. Its arguments may hold others' text.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.stderr, text.Block(fmt.Sprintf(format, args...)))
}

func (a *app) warn(format string, args ...any) { a.say("duduclaw: warning: "+format, args...) }

func (a *app) printError(err error) { a.say("duduclaw: error: %v", home.WithRemedy(err)) }

func isTerminal(stream any) bool {
	file, ok := stream.(interface{ Fd() uintptr })
	return ok && term.IsTerminal(int(file.Fd()))
}

// wantsColor reports whether w may be written to in colour.
func wantsColor(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
