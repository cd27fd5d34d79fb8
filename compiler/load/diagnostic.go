package load

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/width"

	"duduclaw.dev/duduclaw/schema/text"
)

// A Position is a place in a source file. Lines and columns start at 1; zero is unknown.
type Position struct {
	File   string `json:"file,omitzero"`
	Line   int    `json:"line,omitzero"`
	Column int    `json:"column,omitzero"`
}

func (p Position) compare(other Position) int {
	return cmp.Or(strings.Compare(p.File, other.File), p.Line-other.Line, p.Column-other.Column)
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// A Path leads to a field, by labels and by indexes in decimal.
type Path []string

func at(labels ...string) Path { return labels }

// to returns a longer path, and leaves p alone.
func (p Path) to(labels ...string) Path { return slices.Concat(p, labels) }

func (p Path) index(i int) Path { return p.to(strconv.Itoa(i)) }

func (p Path) String() string {
	labels := slices.Clone(p)
	for i, label := range labels {
		if label == "" || strings.ContainsFunc(label, func(r rune) bool { return r != '-' && !isWordRune(r) }) {
			labels[i] = strconv.Quote(label)
		}
	}
	return strings.Join(labels, ".")
}

func isWordRune(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// A Severity says whether a diagnostic stops the load.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// A Diagnostic is one thing that is wrong with a config.
type Diagnostic struct {
	Severity Severity `json:"severity"`
	Position
	Path    Path       `json:"path,omitempty"`
	Message string     `json:"message"`
	Source  string     `json:"source,omitzero"`   // the line at Position, with credentials masked
	Related []Position `json:"related,omitempty"` // other places that set the field

	caret         int // the byte of Source to point at
	selfReference bool
}

func (d Diagnostic) isError() bool { return d.Severity == Error }

// String gives the place, the message, and the source line with a caret.
func (d Diagnostic) String() string {
	parts := []string{d.Position.String(), "", text.Clip(d.Path.String(), maxQuoted), d.Message}
	if d.Severity == Warning {
		parts[1] = string(Warning)
	}
	lines := []string{text.Line(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": "))}
	if d.Source != "" {
		lines = append(lines, text.Line(d.Source), strings.Repeat(" ", displayWidth(text.Line(d.Source[:d.caret])))+"^")
	}
	for _, place := range d.Related {
		lines = append(lines, "see also "+text.Line(place.String()))
	}
	return strings.Join(lines, "\n    ")
}

func displayWidth(line string) (columns int) {
	for _, r := range line {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns++
		}
		columns++
	}
	return columns
}

// Diagnostics are all that is wrong with a config, in the order of the source.
type Diagnostics []Diagnostic

func (ds Diagnostics) Error() string {
	if len(ds) == 1 && ds[0].File == "" {
		return ds[0].String()
	}
	errors, report := 0, ""
	for _, d := range ds {
		errors += count(d.isError())
		report += "\n\n" + d.String()
	}
	return "the config has " + text.Count(errors, "error") + report
}
