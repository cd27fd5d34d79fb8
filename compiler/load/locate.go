package load

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"

	"duduclaw.dev/duduclaw/schema/text"
)

// A locator finds fields in the sources that a config was evaluated from. It
// evaluates them again on first use, so that a sound config never keeps CUE's
// heap alive.
type locator struct {
	request  request
	sources  map[string][]byte
	shownDir string // the config directory as the user wrote it

	mu    sync.Mutex // a cue.Value is not safe for concurrent use
	value func() cue.Value
}

func newLocator(r request, sources map[string][]byte, shownDir string) *locator {
	return &locator{request: r, sources: sources, shownDir: shownDir, value: sync.OnceValue(func() cue.Value {
		return buildValue(loadInstance(memoryFS(sources), sources, r))
	})}
}

func (l *locator) position(path Path) Position { return l.show(l.find(path)) }

func (l *locator) find(path Path) (found Position) {
	l.mu.Lock()
	defer l.mu.Unlock()
	value := l.value()
	for _, label := range path {
		child := value.LookupPath(cue.MakePath(cue.Str(label)))
		if index, err := strconv.Atoi(label); err == nil && index >= 0 && !child.Exists() {
			child = value.LookupPath(cue.MakePath(cue.Index(index)))
		}
		if value = child; !value.Exists() {
			break
		}
		pos := value.Pos()
		if field, ok := value.Source().(*ast.Field); ok {
			pos = field.Pos()
		}
		found = cmp.Or(positionOf(pos), found)
	}
	return found
}

func positionOf(pos token.Pos) Position {
	if !pos.IsValid() {
		return Position{}
	}
	return Position{pos.Filename(), pos.Line(), pos.Column()}
}

// show names a position's file as the user would from their working directory.
func (l *locator) show(p Position) Position {
	if p.File != "" {
		relative, _ := filepath.Rel(l.request.osPath(l.request.Dir), l.request.osPath(p.File)) // both are under the root
		p.File = filepath.Join(l.shownDir, relative)
	}
	return p
}

const (
	maxFindings    = 5000 // that are looked at; one template may be at fault many times
	maxDiagnostics = 100  // that are shown
	maxQuoted      = 200  // bytes of a line
)

// finish gives diagnostics their positions and source lines, sorts them, and
// reports once what a template does wrong for each of its uses.
func (l *locator) finish(found Diagnostics, credentials []string) Diagnostics {
	if len(found) == 0 {
		return nil
	}
	errorsFirst := func(a, b Diagnostic) int { return count(b.isError()) - count(a.isError()) }
	slices.SortStableFunc(found, func(a, b Diagnostic) int { return cmp.Or(errorsFirst(a, b), slices.Compare(a.Path, b.Path)) })
	omitted := found[min(len(found), maxFindings):]
	found = found[:len(found)-len(omitted)]
	for i, d := range found {
		if d.File == "" && len(d.Path) > 0 {
			found[i].Position = l.find(d.Path)
		}
	}
	slices.SortStableFunc(found, func(a, b Diagnostic) int {
		return cmp.Or(errorsFirst(a, b), a.compare(b.Position), strings.Compare(a.Message, b.Message))
	})
	found = slices.CompactFunc(found, func(a, b Diagnostic) bool { return a.Line > 0 && a.Position == b.Position && a.Message == b.Message })
	if len(found) > maxDiagnostics {
		found, omitted = found[:maxDiagnostics], found[maxDiagnostics:]
	}
	masks := newMasker(credentials)
	for i := range found {
		l.quote(&found[i], masks)
	}
	if len(omitted) > 0 {
		return append(found, Diagnostic{Severity: omitted[0].Severity, Message: "there is more to report; fix the above first"})
	}
	return found
}

// quote adds the source around a diagnostic's column, and readies it to be shown.
func (l *locator) quote(d *Diagnostic, masks masker) {
	label := ""
	if len(d.Related) > 0 || strings.HasPrefix(d.Message, "conflicting") { // CUE's words quote the values
		label = strings.Join(d.Path, ".")
	}
	d.Message = masks.mask(d.Message, label)
	line := strings.ReplaceAll(masks.line(l.sources[d.File], d.Position), "\t", " ")
	column := max(0, min(d.Column-1, len(line)))
	before := strings.TrimLeft(line[:column], " ")
	if len(before) > maxQuoted {
		before = "…" + strings.ToValidUTF8(before[len(before)-maxQuoted/2:], "")
	}
	d.Source, d.caret = strings.ToValidUTF8(before+text.Clip(line[column:], maxQuoted), "?"), len(strings.ToValidUTF8(before, "?"))
	d.caret = min(d.caret, len(d.Source))
	d.Position = l.show(d.Position)
	for i, place := range d.Related {
		d.Related[i] = l.show(place)
	}
}
