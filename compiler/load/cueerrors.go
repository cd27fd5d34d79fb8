package load

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/build"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/token"

	"duduclaw.dev/duduclaw/schema/text"
)

// explainLoad reports bad syntax, imports and tags.
func (e *evaluation) explainLoad(err error) {
	dashed := regexp.MustCompile(`(?:^|[\s{,:.])(\w+(?:[-.]\w+)*-\w+(?:[-.]\w+)*)[?!]?:$`)
	comment := regexp.MustCompile(`^[^"]*(?:"[^"]*"[^"]*)*#(?:\s|$)`)
	for _, problem := range cueerrors.Errors(cueerrors.Sanitize(cueerrors.Promote(err, ""))) {
		at, message := positionOf(problem.Position()), problem.Error()
		for { // an error in an imported file is wrapped in that of the import
			inner, ok := errors.AsType[cueerrors.Error](errors.Unwrap(problem))
			if !ok {
				break
			}
			if problem = inner; inner.Position().IsValid() {
				at, message = positionOf(inner.Position()), inner.Error()
			}
		}
		line := sourceLine(e.Sources[at.File], at.Line)
		if match := dashed.FindStringSubmatchIndex(line[:max(0, min(at.Column, len(line)))]); match != nil {
			at.Column = match[2] + 1
			message = fmt.Sprintf("CUE reads a - in a name as a minus; put the name in quotes: %q", line[match[2]:match[3]])
		} else if comment.MatchString(line[:max(0, min(at.Column, len(line)))]) {
			message += "; a comment starts with //"
		} else if strings.HasPrefix(message, "no tag for") || strings.Contains(message, "not used in any file") {
			message += "; a tag needs a field that is marked with @tag(KEY), or a file with @if(KEY)"
		}
		e.report(Error, at, "%s", message)
	}
}

func sourceLine(source []byte, number int) string {
	for line := range bytes.Lines(source) {
		if number--; number == 0 {
			return strings.TrimRight(string(line), "\r\n")
		}
	}
	return ""
}

// explainValue reports why the field at path has no value: once for each field
// that CUE blames, and without the alternatives that it tried.
func (e *evaluation) explainValue(err error, path Path) {
	problems := cueerrors.Errors(err)
	for len(problems) > 0 && len(e.Diagnostics) < maxFindings {
		blamed := problems[0].Path()
		end := slices.IndexFunc(problems, func(p cueerrors.Error) bool {
			return len(p.Path()) < len(blamed) || !slices.Equal(p.Path()[:len(blamed)], blamed) || len(blamed) == 0 && p != problems[0]
		})
		if end < 0 {
			end = len(problems)
		}
		d := Diagnostic{Severity: Error, Path: path, Message: reword(problems[:end])}
		if len(blamed) > len(path) && slices.Equal(unquoteLabels(blamed[:len(path)]), path) {
			d.Path = unquoteLabels(blamed)
		}
		if places := e.places(problems[:end]); len(places) > 0 {
			d.Position, d.Related = places[0], places[1:min(len(places), 4)]
		}
		if !slices.ContainsFunc(e.Diagnostics, func(earlier Diagnostic) bool { return earlier.selfReference && earlier.Path.concerns(d.Path) }) {
			e.Diagnostics = append(e.Diagnostics, d)
		}
		problems = problems[end:]
	}
}

// concerns reports whether two paths end in the same label.
func (p Path) concerns(other Path) bool {
	return len(p) > 0 && len(other) > 0 && p[len(p)-1] == other[len(other)-1]
}

func unquoteLabels(labels []string) Path {
	path := slices.Clone(labels)
	for i, label := range path {
		if plain, err := strconv.Unquote(label); err == nil {
			path[i] = plain
		}
	}
	return path
}

// places lists where the problems arise in the user's files, the last written first.
func (e *evaluation) places(problems []cueerrors.Error) (places []Position) {
	for _, problem := range problems {
		for _, pos := range cueerrors.Positions(problem) {
			if place := positionOf(pos); e.Sources[place.File] != nil && e.Supplied[place.File] == nil {
				places = append(places, place)
			}
		}
	}
	slices.SortFunc(places, func(a, b Position) int { return b.compare(a) })
	return slices.CompactFunc(places, func(a, b Position) bool { return a.File == b.File && a.Line == b.Line })
}

// reword says in plain words what CUE says about one field.
func reword(problems []cueerrors.Error) string {
	format, args := problems[0].Msg()
	message := text.Clip(fmt.Sprintf(format, args...), 200)
	says := func(words string) bool { return strings.Contains(format, words) }
	switch {
	case says("empty disjunction"):
		return rewordDisjunction(problems[1:])
	case says("reference %q not found"):
		return fmt.Sprintf("nothing named %[1]s is in scope; if you mean text, write %[1]q, and reach a name with a - as in servers[\"my-server\"]", fmt.Sprint(args[0]))
	case says("conflicting values"):
		return message + `; CUE merges and never overrides, so keep one of them, or make the shared one a default: *"a" | string`
	case says("incompatible list lengths"):
		return message + "; CUE merges lists by position, so write the list in one place"
	case message == "incomplete value _":
		return "this field has no value; if it names an outer field, CUE finds the nearest of that name first, which may be itself: rename one, or use let"
	case says("incomplete value"), says("non-concrete"), says("unresolved disjunction"):
		return message + "; give it one value, or a default (*VALUE | …), or set its tag with -t KEY=VALUE; a helper field needs a leading _"
	case says("cycle"):
		return "this field refers to itself or to what holds it; CUE finds the nearest field of a name first, so rename one, or use let"
	case says("field not allowed"):
		return "the definition that this struct is made from has no such field; correct its name, or add it to the definition"
	default:
		return text.Clip(strings.TrimPrefix(problems[0].Error(), strings.Join(problems[0].Path(), ".")+": "), 400)
	}
}

// rewordDisjunction finds the value that each alternative conflicts with.
func rewordDisjunction(attempts []cueerrors.Error) string {
	var values []string
	seen := map[string]int{}
	for _, attempt := range attempts {
		if format, args := attempt.Msg(); strings.HasPrefix(format, "conflicting values") {
			for _, arg := range args[:2] {
				value := text.Clip(fmt.Sprint(arg), 60)
				if seen[value]++; seen[value] == 1 {
					values = append(values, value)
				}
			}
		}
	}
	given := slices.IndexFunc(values, func(value string) bool { return seen[value] == len(attempts) })
	if given < 0 || len(attempts) < 2 {
		return "this value fits none of the alternatives that its definition allows"
	}
	value := values[given]
	return fmt.Sprintf("%s is not allowed here; use %s", value, joinWords(slices.Delete(values, given, given+1), "or"))
}

// checkSelfReferences finds `tool: tool`. CUE does not always object: where the
// field has a default, that default takes the place of the value that was meant.
func (e *evaluation) checkSelfReferences(instance *build.Instance) {
	for _, pkg := range append(instance.Dependencies(), instance) {
		for _, file := range pkg.Files {
			ast.Walk(file, func(node ast.Node) bool {
				if field, ok := node.(*ast.Field); ok {
					if ident := referenceTo(field.Value, field.Value); ident != nil {
						e.Diagnostics = append(e.Diagnostics, Diagnostic{
							Severity: Error, Position: positionOf(ident.Pos()), Path: at(ident.Name), selfReference: true,
							Message: fmt.Sprintf(`this field refers to itself, not to an outer %[1]s; put its label in quotes ("%[1]s": …), or rename the outer one`, ident.Name),
						})
					}
				}
				return true
			}, nil)
		}
	}
}

// referenceTo finds a plain use of the field whose value is target.
func referenceTo(target, expr ast.Expr) *ast.Ident {
	var parts []ast.Expr
	switch expr := expr.(type) {
	case *ast.Ident:
		if expr.Node == target {
			return expr
		}
	case *ast.BinaryExpr:
		parts = []ast.Expr{expr.X, expr.Y}
	case *ast.UnaryExpr:
		if expr.Op == token.MUL {
			parts = []ast.Expr{expr.X}
		}
	case *ast.Interpolation:
		parts = expr.Elts
	}
	for _, part := range parts {
		if ident := referenceTo(target, part); ident != nil {
			return ident
		}
	}
	return nil
}
