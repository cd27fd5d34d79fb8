package policy

import (
	"strings"
	"unicode/utf8"
)

// CanonicalTool rewrites a tool or pattern from a client's spelling,
// mcp__server__tool, to server.tool. Any other text is returned as it is.
func CanonicalTool(tool string) string {
	if rest, ok := strings.CutPrefix(tool, "mcp__"); ok {
		return strings.Replace(rest, "__", ".", 1)
	}
	return tool
}

// Match reports whether text fits pattern, in which * stands for any text.
func Match(pattern, text string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, prefix)
	if !wild || !ok {
		return ok && text == ""
	}
	for {
		var literal string
		if literal, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, literal)
		}
		if _, text, ok = strings.Cut(text, literal); !ok {
			return false
		}
	}
}

func isPattern(tool string) bool { return strings.Contains(tool, "*") }

// literals measures how specific a pattern is.
func literals(pattern string) int {
	return utf8.RuneCountInString(pattern) - strings.Count(pattern, "*")
}
