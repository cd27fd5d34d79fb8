// Package rawjson reads and edits JSON in place, so that whatever is not
// touched keeps its exact bytes: member order, escapes and large integers.
//
// It follows structure and does not validate. Malformed input never panics; it
// only ends the scan early. Validate first where a decision rests on the text.
package rawjson

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// A Member is one name and value of an object, with its place in that object.
type Member struct {
	Name  []byte // unescaped
	Value []byte
	Start int // offset of the name's opening quote
	End   int // offset just past the value
}

// ValueStart is the offset of the member's value.
func (m Member) ValueStart() int { return m.End - len(m.Value) }

// Walk calls visit for each member of object until it returns false. It
// returns the offset past the closing brace, or -1 if it did not get there.
func Walk(object []byte, visit func(Member) bool) int {
	i := skipSpace(object, 0)
	if !at(object, i, '{') {
		return -1
	}
	if i = skipSpace(object, i+1); at(object, i, '}') {
		return i + 1
	}
	for at(object, i, '"') {
		nameEnd := stringEnd(object, i)
		if nameEnd < 0 {
			return -1
		}
		colon := skipSpace(object, nameEnd)
		if !at(object, colon, ':') {
			return -1
		}
		start := skipSpace(object, colon+1)
		end := valueEnd(object, start)
		if end < 0 || !visit(Member{unquote(object[i:nameEnd]), object[start:end:end], i, end}) {
			return -1
		}
		if i = skipSpace(object, end); at(object, i, '}') {
			return i + 1
		}
		if !at(object, i, ',') {
			return -1
		}
		i = skipSpace(object, i+1)
	}
	return -1
}

// Members yields the members of an object, and nothing for any other value.
func Members(object []byte) iter.Seq[Member] {
	return func(yield func(Member) bool) { Walk(object, yield) }
}

// Elements yields the elements of an array, and nothing for any other value.
func Elements(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i, before := skipSpace(array, 0), byte('['); at(array, i, before); before = ',' {
			start := skipSpace(array, i+1)
			end := valueEnd(array, start)
			if end < 0 || !yield(array[start:end:end]) {
				return
			}
			i = skipSpace(array, end)
		}
	}
}

// Get follows member names down from doc. It returns nil if one is missing.
func Get(doc []byte, path ...string) []byte {
	for _, name := range path {
		member, _ := find(doc, name)
		doc = member.Value
	}
	return doc
}

// Text returns the text of a JSON string; ok is false for any other value.
func Text(value []byte) (text string, ok bool) {
	if len(value) < 2 || value[0] != '"' {
		return "", false
	}
	return string(unquote(value)), true
}

// GetText is the text at path, or "" if there is no string there.
func GetText(doc []byte, path ...string) string {
	text, _ := Text(Get(doc, path...))
	return text
}

// IsTrue reports whether the value at path is the literal true.
func IsTrue(doc []byte, path ...string) bool { return string(Get(doc, path...)) == "true" }

// IsObject reports whether value is an object.
func IsObject(value []byte) bool { return at(value, skipSpace(value, 0), '{') }

// stringEnd returns the offset past the string whose opening quote is at
// data[start], or -1 if it never closes.
func stringEnd(data []byte, start int) int {
	for i := start + 1; ; i++ {
		n := bytes.IndexByte(data[i:], '"')
		if n < 0 {
			return -1
		}
		i += n
		backslashes := 0
		for data[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
}

func find(object []byte, name string) (Member, bool) {
	for member := range Members(object) {
		if string(member.Name) == name {
			return member, true
		}
	}
	return Member{}, false
}

func valueEnd(data []byte, start int) int {
	if start >= len(data) {
		return -1
	}
	switch data[start] {
	case '"':
		return stringEnd(data, start)
	case '{', '[':
		return containerEnd(data, start)
	}
	end := start
	for end < len(data) && data[end] > ' ' && data[end] != ',' && data[end] != '}' && data[end] != ']' {
		end++
	}
	if end == start {
		return -1
	}
	return end
}

func containerEnd(data []byte, start int) int {
	depth := 0
	for i := start; i < len(data); i++ {
		switch data[i] {
		case '"':
			end := stringEnd(data, i)
			if end < 0 {
				return -1
			}
			i = end - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // a bad escape becomes U+FFFD
	return text
}

func at(data []byte, i int, c byte) bool { return i < len(data) && data[i] == c }

func skipSpace(data []byte, i int) int {
	for i < len(data) && (data[i] == ' ' || data[i] == '\n' || data[i] == '\r' || data[i] == '\t') {
		i++
	}
	return i
}
