package remote

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	annotation = "x-mcp-header"
	// maxSchemaDepth bounds the work of a walk that scans each level again.
	maxSchemaDepth = 64
)

// A param is an argument that is repeated in a header.
type param struct {
	header string
	path   []string
}

// in returns the argument's value in a request, or nil.
func (p param) in(request *wire.Message) []byte {
	return rawjson.Get(rawjson.Get(request.Params, "arguments"), p.path...)
}

// annotatedParams finds the x-mcp-header annotations of an input schema, or
// says why they make it invalid.
func annotatedParams(inputSchema []byte) ([]param, error) {
	var walk schemaWalk
	err := walk.visit(inputSchema, nil, true, 0)
	return walk.params, err
}

type schemaWalk struct{ params []param }

// visit walks a schema. It is reachable if only "properties" led to it.
func (w *schemaWalk) visit(node []byte, path []string, reachable bool, depth int) error {
	if !bytes.Contains(node, []byte(annotation)) {
		return nil
	}
	if depth > maxSchemaDepth {
		return fmt.Errorf("%s is nested over %d deep", annotation, maxSchemaDepth)
	}
	var errs []error
	for element := range rawjson.Elements(node) {
		errs = append(errs, w.visit(element, nil, false, depth+1))
	}
	for keyword := range rawjson.Members(node) {
		switch name := string(keyword.Name); name {
		case annotation:
			errs = append(errs, w.add(node, keyword.Value, path, reachable))
		case "const", "default", "enum", "examples": // data, not schemas
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			for named := range rawjson.Members(keyword.Value) {
				below := append(slices.Clip(path), string(named.Name))
				errs = append(errs, w.visit(named.Value, below, reachable && name == "properties", depth+1))
			}
		default:
			errs = append(errs, w.visit(keyword.Value, nil, false, depth+1))
		}
	}
	return errors.Join(errs...)
}

func (w *schemaWalk) add(property, value []byte, path []string, reachable bool) error {
	const maxParams = 100
	header, _ := rawjson.Text(value)
	switch {
	case !reachable || len(path) == 0:
		return fmt.Errorf("%s %q is not on a plain property", annotation, header)
	case !httpguts.ValidHeaderFieldName(header):
		return fmt.Errorf("%s %q is not a header name", annotation, header)
	case !isPrimitive(rawjson.Get(property, "type")):
		return fmt.Errorf("%s %q is on a property that is no string, integer or boolean", annotation, header)
	case len(w.params) == maxParams:
		return fmt.Errorf("%s is used over %d times", annotation, maxParams)
	case slices.ContainsFunc(w.params, func(other param) bool { return strings.EqualFold(other.header, header) }):
		return fmt.Errorf("%s %q is used twice", annotation, header)
	}
	w.params = append(w.params, param{header, path})
	return nil
}

// isPrimitive also takes a list of such types that includes null.
func isPrimitive(types []byte) bool {
	if name, ok := rawjson.Text(types); ok {
		return name == "string" || name == "integer" || name == "boolean"
	}
	listed := slices.DeleteFunc(slices.Collect(rawjson.Elements(types)), func(name []byte) bool { return string(name) == `"null"` })
	return len(listed) > 0 && !slices.ContainsFunc(listed, func(name []byte) bool { return name[0] != '"' || !isPrimitive(name) })
}
