package load

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/token"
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
		return buildValue(loadInstance(memoryFS(sources), r))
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

// finish gives diagnostics their positions and source lines, and sorts them.
func (l *locator) finish(found Diagnostics, credentials []string) Diagnostics {
	for i := range found {
		d := &found[i]
		if d.File == "" && len(d.Path) > 0 {
			d.Position = l.find(d.Path)
		}
		if lines := bytes.SplitN(l.sources[d.File], []byte("\n"), d.Line+1); d.Line > 0 && d.Line <= len(lines) {
			d.Source = strings.TrimRight(string(lines[d.Line-1]), "\r")
			d.Caret = min(d.Column-1, len(d.Source))
		}
		d.Position = l.show(d.Position)
	}
	slices.SortStableFunc(found, func(a, b Diagnostic) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column, slices.Compare(a.Path, b.Path))
	})
	return found
}
