package load

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	"cuelang.org/go/cue/parser"
)

func (e *evaluation) report(severity Severity, at Position, format string, args ...any) {
	e.Diagnostics = append(e.Diagnostics, Diagnostic{Severity: severity, Position: at, Message: fmt.Sprintf(format, args...)})
}

// A header is what a file says up to its package clause.
type header struct {
	pkg       string
	position  Position
	condition string // @if(…) or @ignore(), by which a file asks to be left out
}

func readHeader(sources fs.FS, name string) (header, error) {
	source, err := fs.ReadFile(sources, name)
	if err != nil {
		return header{}, err
	}
	// To CUE that ends no line, so a comment would swallow the rules after it.
	if bytes.Count(source, []byte("\r")) > bytes.Count(source, []byte("\r\n")) {
		return header{}, errors.New("this file has a line that ends in a bare CR, which CUE does not take for the end of a line; save it with LF or CRLF")
	}
	h := header{position: Position{name, 1, 1}}
	file, _ := parser.ParseFile(name, source, parser.PackageClauseOnly) // the load reports bad syntax
	if file == nil {
		return h, nil
	}
	for _, decl := range file.Preamble() {
		switch decl := decl.(type) {
		case *ast.Attribute:
			if key, _ := decl.Split(); key == "if" || key == "ignore" {
				h.condition = decl.Text
			}
		case *ast.Package:
			h.pkg, h.position = decl.Name.Name, positionOf(decl.Name.Pos())
		}
	}
	return h, nil
}

// checkPackage makes sure that the config directory holds one package.
func (e *evaluation) checkPackage(sources fs.FS, r request) {
	entries, err := fs.ReadDir(sources, r.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		e.report(Error, Position{}, "cannot read the config directory %s: %v; -C names a directory of .cue files", r.osPath(r.Dir), errors.Unwrap(err))
		return
	}
	var first header
	for _, entry := range entries {
		if entry.IsDir() || path.Ext(entry.Name()) != ".cue" {
			continue
		}
		name := r.fsPath(entry.Name())
		switch h, err := readHeader(sources, name); {
		case err != nil:
			e.report(Error, Position{File: name}, "%v", err)
		case strings.HasPrefix(h.condition, "@ignore"):
		case h.pkg == "" || h.pkg == "_":
			e.report(Error, h.position, `CUE would skip this file, which has no package clause; start it with "package NAME", the same in every file`)
		case first.pkg == "":
			first = h
		case h.pkg != first.pkg:
			e.report(Error, h.position, "this file is in package %s, but %s is in package %s; a config is one package, so give both the same name",
				h.pkg, path.Base(first.position.File), first.pkg)
		}
	}
	if e.Package = first.pkg; first.pkg == "" && !e.failed() {
		e.report(Error, Position{}, `there is no config in %s; start one with "duduclaw init", or name its directory with -C`, r.osPath(r.Dir))
	}
}

// checkSkipped reports each .cue file under dir that CUE left out, since it may hold a rule.
func (e *evaluation) checkSkipped(sources fs.FS, dir string, instance *build.Instance) {
	loaded := map[string]bool{}
	for _, pkg := range append(instance.Dependencies(), instance) {
		for _, file := range pkg.Files {
			loaded[file.Filename] = true
		}
	}
	for _, name := range cueFiles(sources, dir, true) {
		if loaded[name] {
			continue
		}
		switch h, err := readHeader(sources, name); {
		case err != nil:
			e.report(Error, Position{File: name}, "%v", err)
		case h.condition != "":
			e.report(Warning, Position{File: name}, "this file is left out by its %s", h.condition)
		default:
			e.report(Error, h.position, "CUE would skip this file, %s, or start it with @ignore() to leave it out", whySkipped(name, dir))
		}
	}
}

func whySkipped(name, dir string) string {
	switch base := path.Base(name); {
	case base[0] == '_' || base[0] == '.':
		return fmt.Sprintf("whose name starts with %q; rename it", base[:1])
	case strings.HasSuffix(base, "_tool.cue"):
		return "whose name ends in _tool.cue; rename it"
	case path.Dir(name) != dir:
		return "which is in a folder that the config does not import; move it up beside the other files, import its package"
	default:
		return "for its name; rename it"
	}
}

// cueFiles lists the .cue files under dir, but for those in hidden folders and
// in packages of others. It follows one link to a folder, as a ConfigMap needs.
func cueFiles(sources fs.FS, dir string, followLinks bool) (names []string) {
	entries, _ := fs.ReadDir(sources, dir) // a folder that we may not read is not ours
	for _, entry := range entries {
		base := entry.Name()
		name := path.Join(dir, base)
		switch {
		case !entry.IsDir() && strings.EqualFold(path.Ext(base), ".cue"):
			names = append(names, name)
		case base[0] == '.' || base == "cue.mod" || base == "node_modules":
		case entry.IsDir():
			names = append(names, cueFiles(sources, name, followLinks)...)
		case entry.Type()&fs.ModeSymlink != 0 && followLinks:
			if info, err := fs.Stat(sources, name); err == nil && info.IsDir() {
				names = append(names, cueFiles(sources, name, false)...)
			}
		}
	}
	return names
}
