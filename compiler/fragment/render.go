// Package fragment writes additions to a config as tidy CUE. It builds a syntax
// tree of literals, so no text that it is given can become code.
package fragment

import (
	"bytes"
	"strings"

	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/token"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/text"
)

// lineWidth is the longest JSON of a list or struct that is written on one line.
const lineWidth = 80

// Render gives a CUE file that declares the fields set in config. The comment
// heads it, and pkg may be empty for a config that has no package clause.
func Render(pkg, comment string, config *schema.Config) ([]byte, error) {
	data, err := json.Marshal(config, json.Deterministic(true), json.OmitZeroStructFields(true))
	if err != nil {
		return nil, err
	}
	fields, err := members(data, 0)
	if err != nil {
		return nil, err
	}
	file := new(ast.File)
	if pkg != "" {
		file.Decls = append(file.Decls, &ast.Package{Name: ast.NewIdent(pkg)})
	}
	for _, field := range fields {
		ast.SetRelPos(field, token.NewSection)
		file.Decls = append(file.Decls, field)
	}
	body, err := format.Node(file)
	if err != nil {
		return nil, err
	}
	var head bytes.Buffer
	for line := range strings.Lines(comment) {
		head.WriteString(strings.TrimSpace("// "+commentText(strings.TrimSuffix(line, "\n"))) + "\n")
	}
	return format.Source(append(append(head.Bytes(), '\n'), body...))
}

// commentText escapes what would end a comment or be illegal in one.
func commentText(line string) string { return strings.ReplaceAll(text.Line(line), "\ufeff", "") }

func members(object jsontext.Value, depth int) ([]ast.Decl, error) {
	var fields []ast.Decl
	err := each(object, func(name string, value jsontext.Value) error {
		expr, err := expression(value, depth+1)
		fields = append(fields, &ast.Field{Label: ast.NewStringLabel(name), Value: expr})
		return err
	})
	return fields, err
}

func expression(value jsontext.Value, depth int) (ast.Expr, error) {
	switch value.Kind() {
	case '{':
		return structure(value, depth)
	case '[':
		return list(value, depth)
	case '"':
		var s string
		err := json.Unmarshal(value, &s)
		return ast.NewString(s), err
	case 't', 'f':
		return ast.NewBool(value.Kind() == 't'), nil
	case 'n':
		return ast.NewNull(), nil
	default:
		return ast.NewLit(token.FLOAT, string(value)), nil
	}
}

// structure writes a lone field as a chain (a: b: 1), and what is short on one
// line, but for a section or a whole server or agent.
func structure(object jsontext.Value, depth int) (ast.Expr, error) {
	fields, err := members(object, depth)
	literal := &ast.StructLit{Elts: fields}
	if len(fields) == 1 && depth > 0 {
		ast.SetRelPos(fields[0], token.Blank)
		return literal, err
	}
	literal.Lbrace = token.Blank.Pos()
	literal.Rbrace = layOut(fields, len(object) <= lineWidth && depth > 1)
	return literal, err
}

func list(array jsontext.Value, depth int) (ast.Expr, error) {
	literal := &ast.ListLit{Lbrack: token.Blank.Pos()}
	err := each(array, func(_ string, value jsontext.Value) error {
		expr, err := expression(value, depth+1)
		if element, ok := expr.(*ast.StructLit); ok && !element.Lbrace.IsValid() {
			element.Lbrace, element.Rbrace = token.Blank.Pos(), layOut(element.Elts, true)
		}
		literal.Elts = append(literal.Elts, expr)
		return err
	})
	literal.Rbrack = layOut(literal.Elts, len(array) <= lineWidth)
	return literal, err
}

// layOut places nodes on one line or a line each, and returns where their bracket closes.
func layOut[N ast.Node](nodes []N, oneLine bool) token.Pos {
	for i, node := range nodes {
		switch {
		case !oneLine:
			ast.SetRelPos(node, token.Newline)
		case i == 0:
			ast.SetRelPos(node, token.NoSpace)
		default:
			ast.SetRelPos(node, token.Blank)
		}
	}
	if oneLine || len(nodes) == 0 {
		return token.NoSpace.Pos()
	}
	return token.Newline.Pos()
}

// each visits the members of an object, or the elements of an array, in order.
func each(container jsontext.Value, visit func(name string, value jsontext.Value) error) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(container))
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		var name string
		var value jsontext.Value
		if container.Kind() == '{' {
			err = json.UnmarshalDecode(decoder, &name)
		}
		if err == nil {
			value, err = decoder.ReadValue()
		}
		if err == nil {
			err = visit(name, value)
		}
	}
	return err
}
