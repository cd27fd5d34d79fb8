package schema

import (
	"errors"
	"fmt"
	"strings"
)

// ExpandTemplate fills in ${NAME} and ${NAME:-default}, whose default may hold
// variables too and stands in for an empty value as well. $$ is one dollar sign.
func ExpandTemplate(template string, lookup func(name string) (string, bool)) (string, error) {
	var expanded strings.Builder
	for template != "" {
		switch {
		case strings.HasPrefix(template, "$$"):
			expanded.WriteByte('$')
			template = template[2:]
		case strings.HasPrefix(template, "${"):
			inner, rest, closed := CutBraces(template[1:])
			if !closed {
				return "", errors.New("a ${ is never closed; write $$ for a dollar sign")
			}
			value, err := expandVariable(inner, lookup)
			if err != nil {
				return "", err
			}
			expanded.WriteString(value)
			template = rest
		default:
			expanded.WriteByte(template[0])
			template = template[1:]
		}
	}
	return expanded.String(), nil
}

func expandVariable(variable string, lookup func(string) (string, bool)) (string, error) {
	name, fallback, hasFallback := strings.Cut(variable, ":-")
	value, set := lookup(name)
	switch {
	case value == "" && hasFallback:
		return ExpandTemplate(fallback, lookup)
	case !set:
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
	return value, nil
}

// CutBraces splits text that starts with { at the } that matches it.
func CutBraces(text string) (inner, rest string, closed bool) {
	const deepest = 8
	depth := 0
	for i := 0; i < len(text) && depth <= deepest; i++ {
		switch text[i] {
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return text[1:i], text[i+1:], true
			}
		}
	}
	return "", "", false
}
