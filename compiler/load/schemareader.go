package load

import (
	"cmp"
	"fmt"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/parser"
	"cuelang.org/go/cue/token"

	"duduclaw.dev/duduclaw/schema"
)

// A schemaReader holds the definitions, which several files may add fields to.
type schemaReader struct {
	definitions map[string]*shape
	err         error
}

// readSchema returns the shape of #Config.
func readSchema() (*shape, error) {
	declarations, err := parseSchema()
	r := &schemaReader{definitions: map[string]*shape{}, err: err}
	for _, declaration := range declarations {
		r.definitions[labelOf(declaration)] = &shape{name: labelOf(declaration)}
	}
	for _, declaration := range declarations {
		definition := r.definitions[labelOf(declaration)]
		definition.doc = cmp.Or(definition.doc, docOf(declaration))
		r.read(declaration.Value, definition)
		r.readAttributes(declaration, definition)
	}
	return r.definitions["#Config"], r.err
}

// schemaFiles lists the embedded schema's files, with the core first.
func schemaFiles() []string {
	const core = "cue/config.cue"
	files := []string{core}
	names, _ := fs.Glob(schema.CUE, "cue/*.cue") // the pattern is sound
	for _, name := range names {
		if name != core {
			files = append(files, name)
		}
	}
	return files
}

func parseSchema() (declarations []*ast.Field, _ error) {
	for _, name := range schemaFiles() {
		source, err := schema.CUE.ReadFile(name)
		if err != nil {
			return nil, err
		}
		file, err := parser.ParseFile(name, source, parser.ParseComments)
		if err != nil {
			return nil, fmt.Errorf("the embedded schema %s: %w", name, err)
		}
		for _, decl := range file.Decls {
			if declaration, ok := decl.(*ast.Field); ok {
				declarations = append(declarations, declaration)
			}
		}
	}
	return declarations, nil
}

func (r *schemaReader) unsupported(node ast.Node) {
	r.err = fmt.Errorf("the embedded schema, at %s: %s is undefined or not in the part of CUE that the loader reads", node.Pos(), syntaxOf(node))
}

// shapeOf shares the shape of a definition, which may not have been read yet.
func (r *schemaReader) shapeOf(expr ast.Expr) *shape {
	if ident, ok := expr.(*ast.Ident); ok && r.definitions[ident.Name] != nil {
		return r.definitions[ident.Name]
	}
	s := new(shape)
	r.read(expr, s)
	return s
}

func (r *schemaReader) read(expr ast.Expr, s *shape) {
	switch expr := expr.(type) {
	case *ast.ParenExpr:
		r.read(expr.X, s)
	case *ast.Ident:
		r.readIdent(expr, s)
	case *ast.BasicLit:
		s.literal, s.kind = expr.Value, kindOf([]byte(expr.Value))
	case *ast.UnaryExpr:
		r.readBound(expr, s)
	case *ast.BinaryExpr:
		r.readBinary(expr, s)
	case *ast.ListLit:
		r.readList(expr, s)
	case *ast.StructLit:
		r.readStruct(expr, s)
	default:
		r.unsupported(expr)
	}
}

func (r *schemaReader) readIdent(ident *ast.Ident, s *shape) {
	switch ident.Name {
	case "_":
		s.kind = anyKind
	case "string":
		s.kind = textKind
	case "bool":
		s.kind = boolKind
	case "int", "number":
		s.kind, s.whole = numberKind, ident.Name == "int"
	default:
		r.unsupported(ident)
	}
}

func (r *schemaReader) readBinary(expr *ast.BinaryExpr, s *shape) {
	for _, operand := range []ast.Expr{expr.X, expr.Y} {
		binary, _ := operand.(*ast.BinaryExpr)
		unary, _ := operand.(*ast.UnaryExpr)
		switch {
		case expr.Op != token.AND && expr.Op != token.OR:
			r.unsupported(expr)
		case expr.Op == token.AND || binary != nil && binary.Op == token.OR:
			r.read(operand, s)
		case unary != nil && unary.Op == token.MUL:
			s.fallback, s.options = syntaxOf(unary.X), append(s.options, r.shapeOf(unary.X))
		default:
			s.options = append(s.options, r.shapeOf(operand))
		}
	}
}

func (r *schemaReader) readBound(expr *ast.UnaryExpr, s *shape) {
	operand, ok := expr.X.(*ast.BasicLit)
	if !ok {
		r.unsupported(expr)
		return
	}
	s.kind, s.bounds = kindOf([]byte(operand.Value)), append(s.bounds, expr.Op.String()+operand.Value)
	text, errText := literal.Unquote(operand.Value)
	limit, errNumber := strconv.ParseFloat(operand.Value, 64)
	switch op := expr.Op; {
	case errText == nil && op == token.NEQ:
		s.kind, s.tests = textKind, append(s.tests, func(value string) bool { return value != text })
	case errText == nil && (op == token.MAT || op == token.NMAT):
		pattern, err := regexp.Compile(text)
		r.err = cmp.Or(r.err, err)
		s.kind, s.tests = textKind, append(s.tests, func(value string) bool { return pattern.MatchString(value) == (op == token.MAT) })
	case errNumber == nil && strings.ContainsAny(op.String(), "<>"):
		s.tests = append(s.tests, func(digits string) bool {
			value, _ := strconv.ParseFloat(digits, 64) // too large a number is infinite, which compares as it should
			return strings.Contains(op.String(), [...]string{"<", "=", ">"}[cmp.Compare(value, limit)+1])
		})
	default:
		r.unsupported(expr)
	}
}

// readList reads [...T], and [T, ...T] for a list that cannot be empty.
func (r *schemaReader) readList(list *ast.ListLit, s *shape) {
	s.kind, s.nonEmpty = listKind, len(list.Elts) == 2
	if len(list.Elts) == 1 || s.nonEmpty {
		if rest, ok := list.Elts[len(list.Elts)-1].(*ast.Ellipsis); ok && rest.Type != nil {
			s.element = r.shapeOf(rest.Type)
			return
		}
	}
	r.unsupported(list)
}

func (r *schemaReader) readStruct(body *ast.StructLit, s *shape) {
	s.kind = structKind
	for _, decl := range body.Elts {
		switch decl := decl.(type) {
		case *ast.CommentGroup:
		case *ast.Ellipsis:
			s.open = true
		case *ast.Field:
			value := r.shapeOf(decl.Value)
			if len(decl.Attrs) > 0 && value.name != "" {
				r.unsupported(decl.Attrs[0]) // it would change the definition for every field
			}
			r.readAttributes(decl, value)
			if pattern, ok := decl.Label.(*ast.ListLit); ok {
				s.key, s.element = r.shapeOf(pattern.Elts[0]), value
			} else {
				s.fields = append(s.fields, field{labelOf(decl), docOf(decl), decl.Constraint == token.NOT, value})
			}
		default:
			r.unsupported(decl)
		}
	}
}

func (r *schemaReader) readAttributes(declaration *ast.Field, s *shape) {
	for _, attribute := range declaration.Attrs {
		switch name, body := attribute.Split(); name {
		case "want":
			var err error
			if s.want, err = literal.Unquote(body); err != nil {
				r.unsupported(attribute)
			}
		case "ref":
			s.ref = body
		case "path":
			s.isPath = true
		default:
			r.unsupported(attribute)
		}
	}
}

func labelOf(field *ast.Field) string {
	name, _, _ := ast.LabelName(field.Label) // a label that is no name has none
	return name
}

func docOf(field *ast.Field) string {
	for _, group := range ast.Comments(field) {
		if group.Doc {
			return strings.Join(strings.Fields(group.Text()), " ")
		}
	}
	return ""
}

func syntaxOf(node ast.Node) string {
	source, _ := format.Node(node) // it was parsed
	return string(source)
}
