package redact

import (
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// unescape resolves the JSON escapes in a text that need not be JSON.
func unescape(text string) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			plain.WriteString(text)
			return plain.String()
		}
		r, width := readEscape(text[i:])
		plain.WriteString(text[:i])
		plain.WriteRune(r)
		text = text[i+width:]
	}
}

// locateEscaped turns matches in unescape(text) into matches in text.
func locateEscaped(text string, matches []match) []match {
	offsets := make([]*int, 0, 2*len(matches))
	for i := range matches {
		offsets = append(offsets, &matches[i].start, &matches[i].end)
	}
	slices.SortFunc(offsets, func(a, b *int) int { return *a - *b })
	escaped, plain := 0, 0
	for _, offset := range offsets {
		for plain < *offset {
			if text[escaped] != '\\' {
				escaped, plain = escaped+1, plain+1
				continue
			}
			r, width := readEscape(text[escaped:])
			escaped, plain = escaped+width, plain+utf8.RuneLen(r)
		}
		*offset = escaped
	}
	return matches
}

// readEscape reads what starts with a backslash. If that is no escape, it is a backslash.
func readEscape(text string) (r rune, width int) {
	if len(text) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	r, ok := readUnit(text)
	switch {
	case !ok:
		return '\\', 1
	case !utf16.IsSurrogate(r):
		return r, 6
	}
	low, _ := readUnit(text[6:])
	if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
		return r, 6
	}
	return r, 12
}

// readUnit reads a \uXXXX.
func readUnit[Text string | []byte](text Text) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	var unit [2]byte
	_, err := hex.Decode(unit[:], []byte(text[2:6]))
	return rune(unit[0])<<8 | rune(unit[1]), err == nil
}
