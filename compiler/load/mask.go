package load

import (
	"regexp"
	"strings"
)

// A masker hides credentials in what a diagnostic quotes, and keeps its length.
type masker struct {
	known  []string
	lines  map[Position]string // a generated config may be one long line
	quoted *regexp.Regexp      // a string, with the label or flag before it
	run    *regexp.Regexp      // so long that, with a digit in it, it is no word
}

func newMasker(known []string) masker {
	return masker{known, map[Position]string{}, regexp.MustCompile(`(?:("?[\w-]+"?)\s*:\s*|("-[\w-]+"),\s*)?"((?:[^"\\]|\\.)*)("\s*:)?"?`), regexp.MustCompile(`[A-Za-z0-9]{20,}`)}
}

// line is the masked source line of a position.
func (m masker) line(source []byte, at Position) string {
	at.Column = 0
	if _, known := m.lines[at]; !known {
		m.lines[at] = m.mask(sourceLine(source, at.Line), "")
	}
	return m.lines[at]
}

// mask takes label for that of a string that has none of its own.
func (m masker) mask(quote, label string) string {
	for _, value := range m.known {
		quote = strings.ReplaceAll(quote, `"`+value+`"`, `"`+stars(value)+`"`)
		if couldBeCredential(value) {
			quote = strings.ReplaceAll(quote, value, stars(value))
		}
	}
	masked := []byte(quote)
	name := label
	for _, match := range m.quoted.FindAllStringSubmatchIndex(quote, -1) {
		content := quote[match[6]:match[7]]
		if start := max(match[2], match[4]); start >= 0 {
			name = strings.Trim(quote[start:max(match[3], match[5])], `"`)
		}
		if match[8] >= 0 { // it is itself a label
			name = content
			continue
		}
		if name != "secret" && IsCredential(name, content) {
			copy(masked[match[6]:], stars(content))
		}
		name = label
	}
	return m.run.ReplaceAllStringFunc(string(masked), maskIfRandom)
}

// maskIfRandom hides what may be a credential under a harmless name.
func maskIfRandom(run string) string {
	const digits = "0123456789"
	if strings.ContainsAny(run, digits) && strings.Trim(run, digits) != "" {
		return stars(run)
	}
	return run
}

func stars(value string) string { return strings.Repeat("*", len(value)) }
