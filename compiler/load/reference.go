package load

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Reference is the schema as a Markdown page: a table for each struct, in the
// order in which a reader meets them, and then the kinds of value.
func Reference() (string, error) {
	root, err := readSchema()
	if err != nil {
		return "", err
	}
	r := &referenceWriter{definitions: []*shape{root}}
	r.WriteString("# Config reference\n\nThis page is the output of `duduclaw schema --markdown`. [The guide](../config.md) shows the fields in use.\n")
	var values []string
	for i := 0; i < len(r.definitions); i++ { // the list grows as it is read
		s := r.definitions[i]
		if s.fields == nil {
			values = append(values, fmt.Sprintf("| %s | %s | %s |\n", s.name[1:], cell(r.spellOut(s)), cell(s.doc)))
			continue
		}
		fmt.Fprintf(r, "\n## %s\n\n%s\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n", s.name[1:], s.doc)
		r.writeFields("", s)
	}
	slices.Sort(values)
	r.WriteString("\n## Kinds of value\n\n| Name | Type | Meaning |\n|---|---|---|\n" + strings.Join(values, ""))
	return r.String(), nil
}

type referenceWriter struct {
	strings.Builder
	definitions []*shape
}

func (r *referenceWriter) writeFields(prefix string, s *shape) {
	for _, f := range s.fields {
		fallback := ""
		if f.required {
			fallback = "required"
		} else if f.shape.fallback != "" {
			fallback = "`" + f.shape.fallback + "`"
		}
		fmt.Fprintf(r, "| `%s%s` | %s | %s | %s |\n", prefix, f.name, cell(r.typeOf(f.shape)), fallback, cell(f.doc))
		if f.shape.name == "" {
			r.writeFields(prefix+f.name+".", f.shape)
		}
		if element := f.shape.element; element != nil && element.name == "" {
			r.writeFields(prefix+f.name+".*.", element)
		}
	}
}

// typeOf links to a definition, which it adds to the page.
func (r *referenceWriter) typeOf(s *shape) string {
	if s.name == "" {
		return r.spellOut(s)
	}
	if !slices.Contains(r.definitions, s) {
		r.definitions = append(r.definitions, s)
	}
	if s.fields == nil {
		return fmt.Sprintf("[%s](#kinds-of-value)", s.name[1:])
	}
	return fmt.Sprintf("[%s](#%s)", s.name[1:], strings.ToLower(s.name[1:]))
}

func (r *referenceWriter) spellOut(s *shape) string {
	switch {
	case s.options != nil:
		var options []string
		for i, option := range s.options {
			// A default that a later option covers is not a type of its own.
			covered := option.literal != "" && (&shape{options: s.options[i+1:]}).admit([]byte(option.literal)) != nil
			if !covered {
				options = append(options, r.typeOf(option))
			}
		}
		return joinWords(options, "or")
	case s.literal != "":
		return "`" + s.literal + "`"
	case s.key != nil:
		return fmt.Sprintf("%s by %s", r.typeOf(s.element), r.typeOf(s.key))
	case s.element != nil:
		return "a list of " + r.typeOf(s.element)
	case s.kind == textKind && s.name != "":
		return string(textKind)
	default:
		return cmp.Or(s.want, s.describe())
	}
}

func cell(content string) string { return strings.ReplaceAll(content, "|", `\|`) }
