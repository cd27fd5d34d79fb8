package plan

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema/text"
)

// Render writes a plan for people: outside changes first, then what would be done, then a count.
// Stalled, Problems and Warnings are messages, and left to the caller.
func (p *Plan) Render(w io.Writer, color bool) error {
	r := &renderer{Writer: bufio.NewWriter(w), color: color}
	if p.Empty() {
		for _, section := range p.Sections {
			r.section(section)
		}
		r.line("No changes.")
		return r.Flush()
	}
	r.files("Changed outside duduclaw, and to be repaired:", p.Files, func(file FileChange) bool { return file.Drift != "" })
	r.changes(p.Changes)
	r.permissions(p.Permissions)
	// The home's own files follow from the changes, so they are shown only when there is none.
	r.files("Files:", p.Files, func(file FileChange) bool {
		inHome := strings.HasPrefix(file.Path, p.Home+string(filepath.Separator))
		return file.Drift == "" && (!inHome || p.Summary == Summary{})
	})
	commands := Section{Title: "Apply will run these commands, which this home has not run before:"}
	for _, secret := range slices.Sorted(maps.Keys(p.Commands)) {
		commands.Lines = append(commands.Lines, fmt.Sprintf("secret %s: %q", secret, p.Commands[secret]))
	}
	for _, section := range append([]Section{commands}, p.Sections...) {
		r.section(section)
	}
	r.line("Plan: " + p.Summary.describe("%d to add, %d to change, %d to remove", "%s to repair") + ".")
	return r.Flush()
}

// Done says what an apply did, such as "1 added, 0 changed, 0 removed".
func (s Summary) Done() string { return s.describe("%d added, %d changed, %d removed", "%s repaired") }

func (s Summary) describe(resources, repairs string) string {
	description := fmt.Sprintf(resources, s.Add, s.Change, s.Remove)
	if s.Repair > 0 {
		description += ", " + fmt.Sprintf(repairs, text.Count(s.Repair, "file"))
	}
	return description
}

// A renderer's errors are kept by its Writer until Flush.
type renderer struct {
	*bufio.Writer
	color   bool
	inBlock bool
}

func (r *renderer) line(line string) {
	fmt.Fprintln(r, text.Line(line))
	r.inBlock = true
}

func (r *renderer) endBlock() {
	if r.inBlock {
		fmt.Fprintln(r)
	}
	r.inBlock = false
}

func (r *renderer) item(indent string, action Action, description string) {
	const red, green, yellow = 31, 32, 33
	sign, color := "~", yellow
	switch action {
	case Add:
		sign, color = "+", green
	case Remove:
		sign, color = "-", red
	}
	if r.color {
		sign = fmt.Sprintf("\x1b[%dm%s\x1b[0m", color, sign)
	}
	fmt.Fprint(r, indent, sign, " ")
	r.line(description)
}

func (r *renderer) changes(changes []Change) {
	for _, change := range changes {
		r.item("", change.Action, strings.TrimSpace(change.Kind+" "+change.Name))
		r.fields("    ", change.Fields)
	}
	r.endBlock()
}

func (r *renderer) fields(indent string, fields []Field) {
	for _, field := range fields {
		var values []string
		for _, value := range [][]byte{field.Old, field.New} {
			if value != nil {
				values = append(values, string(value))
			}
		}
		parts := []string{field.Path, strings.Join(values, " -> ")}
		r.item(indent, field.Action, strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " = "))
	}
}

func (r *renderer) files(title string, files []FileChange, shown func(FileChange) bool) {
	for _, file := range files {
		if !shown(file) {
			continue
		}
		if !r.inBlock {
			r.line(title)
		}
		description := file.Path
		if file.Drift != "" {
			description += " (" + file.Drift + ")"
		}
		r.item("  ", file.Action, description)
		r.fields("      ", file.Fields)
	}
	r.endBlock()
}

func (r *renderer) section(section Section) {
	if len(section.Lines) == 0 {
		return
	}
	r.line(strings.TrimSuffix(section.Title, ":") + ":")
	for _, line := range section.Lines {
		r.line("  " + line)
	}
	r.endBlock()
}
