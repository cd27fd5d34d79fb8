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

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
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
	file := new(ast.File)
	if pkg != "" {
		file.Decls = append(file.Decls, &ast.Package{Name: ast.NewIdent(pkg)})
	}
	for _, field := range members(data, 0) {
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

func members(object []byte, depth int) (fields []ast.Decl) {
	for member := range rawjson.Members(object) {
		fields = append(fields, &ast.Field{Label: ast.NewStringLabel(string(member.Name)), Value: expression(member.Value, depth+1)})
	}
	return fields
}

func expression(value []byte, depth int) ast.Expr {
	switch value[0] {
	case '{':
		return structure(value, depth)
	case '[':
		return list(value, depth)
	case '"':
		return ast.NewString(rawjson.GetText(value))
	case 't', 'f':
		return ast.NewBool(rawjson.IsTrue(value))
	case 'n':
		return ast.NewNull()
	default:
		return ast.NewLit(token.FLOAT, string(value))
	}
}

// structure writes a lone field as a chain (a: b: 1), and what is short on one
// line, but for a section or a whole server or agent.
func structure(object []byte, depth int) ast.Expr {
	fields := members(object, depth)
	literal := &ast.StructLit{Elts: fields}
	if len(fields) == 1 && depth > 0 {
		ast.SetRelPos(fields[0], token.Blank)
		return literal
	}
	literal.Lbrace = token.Blank.Pos()
	literal.Rbrace = layOut(fields, len(object) <= lineWidth && depth > 1)
	return literal
}

func list(array []byte, depth int) ast.Expr {
	literal := &ast.ListLit{Lbrack: token.Blank.Pos()}
	for value := range rawjson.Elements(array) {
		expr := expression(value, depth+1)
		if element, ok := expr.(*ast.StructLit); ok && !element.Lbrace.IsValid() {
			element.Lbrace, element.Rbrace = token.Blank.Pos(), layOut(element.Elts, true)
		}
		literal.Elts = append(literal.Elts, expr)
	}
	literal.Rbrack = layOut(literal.Elts, len(array) <= lineWidth)
	return literal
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
