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

// Markdown is a plan or comparison as a comment on a pull request: the
// permissions, and folded away, what render writes.
func Markdown(name string, diff *permission.Diff, warnings []string, render func(io.Writer, bool) error) (string, error) {
	var out, details strings.Builder
	fmt.Fprintf(&out, "### Agent permissions in %s: %d loosened, %d tightened\n", code(name), len(diff.Loosened), len(diff.Tightened))
	for _, warning := range warnings {
		fmt.Fprintf(&out, "\nWarning: %s\n", code(warning))
	}
	writeTable(&out, "Loosened", diff.Loosened, loosenedBudget)
	writeTable(&out, "Tightened", diff.Tightened, tightenedBudget)
	err := render(&details, false)
	shown := strings.TrimSuffix(text.Clip(details.String(), detailsBudget), "\n")
	fence := fenceFor(shown, 3)
	fmt.Fprintf(&out, "\n<details><summary>The whole plan</summary>\n\n%s\n%s\n%[1]s\n\n</details>\n", fence, shown)
	return out.String(), err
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
