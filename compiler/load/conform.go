package load

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A conformer holds exported data against the schema. It copies what fits,
// with paths made absolute, so that the later checks can run on the rest.
type conformer struct {
	*checker
	path Path
	out  []byte
}

// conform appends value to out, unless it does not fit.
func (c *conformer) conform(value []byte, s *shape) bool {
	fit := s.admit(value)
	switch {
	case fit == nil:
		if written, isText := rawjson.Text(value); isText && s.name == "#Secret" {
			c.credentials = append(c.credentials, written)
		}
		c.reject(c.path, explainMisfit(c.path, value, s))
		return false
	case fit.kind == structKind && !fit.open:
		c.conformStruct(value, fit)
	case fit.kind == listKind:
		return c.conformList(value, fit)
	case fit.isPath:
		path, _ := rawjson.Text(value)
		c.out = append(c.out, rawjson.Quote(c.expandPath(c.path, path))...)
	default:
		if fit.ref != "" {
			name, _ := rawjson.Text(value)
			c.checkName(c.path, fit.ref, name)
		}
		c.out = append(c.out, value...)
	}
	return true
}

// admit returns the option of s that a value fits, without looking inside a list or struct.
func (s *shape) admit(value []byte) *shape {
	for _, option := range s.options {
		if fit := option.admit(value); fit != nil {
			return fit
		}
	}
	switch {
	case s.kind == anyKind:
		return s
	case s.kind != kindOf(value), s.literal != "" && s.literal != string(value), s.whole && bytes.ContainsAny(value, ".eE"):
		return nil
	case len(s.tests) == 0:
		return s
	}
	content, isText := rawjson.Text(value)
	if !isText {
		content = string(value)
	}
	for _, test := range s.tests {
		if !test(content) {
			return nil
		}
	}
	return s
}

func (c *conformer) conformList(list []byte, s *shape) bool {
	c.out = append(c.out, '[')
	fits, length := true, 0
	for element := range rawjson.Elements(list) {
		if length > 0 {
			c.out = append(c.out, ',')
		}
		c.path = append(c.path, strconv.Itoa(length))
		fits = c.conform(element, s.element) && fits
		c.path = c.path[:len(c.path)-1]
		length++
	}
	c.out = append(c.out, ']')
	if length == 0 && s.nonEmpty {
		c.reject(c.path, "this list cannot be empty; add to it, or leave the field out")
		return false
	}
	return fits
}

func (c *conformer) conformStruct(object []byte, s *shape) {
	c.out = append(c.out, '{')
	empty, rejected := len(c.out), len(c.rejected)
	for member := range rawjson.Members(object) {
		start, name := len(c.out), string(member.Name)
		if start > empty {
			c.out = append(c.out, ',')
		}
		c.out = append(c.out, rawjson.Quote(name)...)
		c.path = append(c.path, name)
		inner := c.memberShape(s, name, c.out[start:])
		c.out = append(c.out, ':')
		if inner == nil || !c.conform(member.Value, inner) {
			c.out = c.out[:start]
		}
		c.path = c.path[:len(c.path)-1]
	}
	c.out = append(c.out, '}')
	for _, f := range s.fields {
		if f.required && rawjson.Get(object, f.name) == nil && !c.misspelt(f.name, c.rejected[rejected:]) {
			c.reject(c.path, explainMissing(f))
		}
	}
}

// memberShape checks a member's name, and returns the shape of its value.
func (c *conformer) memberShape(s *shape, name string, quoted []byte) *shape {
	if i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == name }); i >= 0 {
		return s.fields[i].shape
	}
	if s.key == nil {
		c.reject(c.path, explainUnknown(c.path, s))
		return nil
	}
	quoted = bytes.TrimPrefix(quoted, []byte(","))
	if fit := s.key.admit(quoted); fit == nil {
		c.errorf(c.path, "%s", explainMisfit(c.path, quoted, s.key))
	} else if fit.ref != "" {
		c.checkName(c.path, fit.ref, name)
	}
	return s.element
}

// misspelt reports whether one of the rejected fields was meant to be name.
func (c *conformer) misspelt(name string, rejected []Path) bool {
	return slices.ContainsFunc(rejected, func(path Path) bool {
		return len(path) == len(c.path)+1 && strings.EqualFold(suggest(path[len(c.path)], []string{name}), name)
	})
}
