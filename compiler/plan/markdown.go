package plan

import (
	"fmt"
	"io"
	"strings"

	"duduclaw.dev/duduclaw/compiler/permission"
	"duduclaw.dev/duduclaw/schema/text"
)

// The sizes in bytes of the parts of a comment, of which GitHub takes 65,536 characters.
const (
	loosenedBudget  = 35_000
	tightenedBudget = 10_000
	detailsBudget   = 15_000
)

// Markdown writes a plan as a comment on a pull request.
func (p *Plan) Markdown(w io.Writer) error {
	return writeMarkdown(w, p.Name, p.Permissions, p.Warnings, p.Render)
}

// Markdown writes a comparison as a comment on a pull request.
func (c *Comparison) Markdown(w io.Writer) error {
	return writeMarkdown(w, c.Name, c.Permissions, c.Warnings, c.Render)
}

// writeMarkdown writes the permissions, and folded away, what render writes.
func writeMarkdown(w io.Writer, name string, diff *permission.Diff, warnings []string, render func(io.Writer, bool) error) error {
	var out, details strings.Builder
	fmt.Fprintf(&out, "### Agent permissions in %s: %d loosened, %d tightened\n", code(name), len(diff.Loosened), len(diff.Tightened))
	for _, warning := range warnings {
		fmt.Fprintf(&out, "\nWarning: %s\n", code(warning))
	}
	writeTable(&out, "Loosened", diff.Loosened, loosenedBudget)
	writeTable(&out, "Tightened", diff.Tightened, tightenedBudget)
	if err := render(&details, false); err != nil {
		return err
	}
	shown := strings.TrimSuffix(text.Clip(details.String(), detailsBudget), "\n")
	fence := fenceFor(shown, 3)
	fmt.Fprintf(&out, "\n<details><summary>The whole plan</summary>\n\n%s\n%s\n%[1]s\n\n</details>\n", fence, shown)
	_, err := io.WriteString(w, out.String())
	return err
}

func writeTable(out *strings.Builder, title string, changes []permission.Change, budget int) {
	if len(changes) == 0 {
		return
	}
	fmt.Fprintf(out, "\n#### %s\n\n| Agents | What | Before | After | Note |\n|---|---|---|---|---|\n", title)
	end := out.Len() + budget
	for i, change := range changes {
		if out.Len() > end {
			fmt.Fprintf(out, "\n**%d more do not fit in a comment.** `duduclaw plan` lists them all.\n", len(changes)-i)
			return
		}
		for _, cell := range []string{agentsOf(change), change.Name(), change.Before, change.After, change.Note} {
			// A | ends a cell even within code, and the parsers disagree about a \ before it.
			fmt.Fprintf(out, "| %s ", code(strings.ReplaceAll(cell, "|", `\x7c`)))
		}
		out.WriteString("|\n")
	}
}

// code makes text inert: no link, image, mention or HTML is made of it.
func code(content string) string {
	if content == "" {
		return ""
	}
	content = text.Line(text.Clip(content, 300))
	if fence := fenceFor(content, 1); len(fence) > 1 {
		return fence + " " + content + " " + fence
	}
	return "`" + content + "`"
}

// fenceFor is a run of backticks longer than any in content.
func fenceFor(content string, atLeast int) string {
	for run := range strings.FieldsFuncSeq(content, func(r rune) bool { return r != '`' }) {
		atLeast = max(atLeast, len(run)+1)
	}
	return strings.Repeat("`", atLeast)
}
