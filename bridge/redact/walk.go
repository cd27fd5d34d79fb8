package redact

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A visitor may replace one string or number. The path holds the names of the
// members around it; a member's name is visited with the path of its object.
type visitor func(path []string, text string, isName bool) (replacement string, changed bool)

// rewriteJSON replaces what visit asks for, and leaves all other bytes alone.
func rewriteJSON(data []byte, visit visitor) (rewritten []byte, changed bool, err error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var path []string
	for copied := 0; ; {
		kind := dec.PeekKind()
		if kind != '"' && kind != '0' {
			if _, err := dec.ReadToken(); errors.Is(err, io.EOF) {
				return append(rewritten, data[copied:]...), copied > 0, nil
			} else if err != nil {
				return nil, false, errors.New("the message is not valid JSON") // the decoder would quote it
			}
			switch kind {
			case '{':
				path = append(path, "")
			case '}':
				path = path[:len(path)-1]
			}
			continue
		}

		container, position := dec.StackIndex(dec.StackDepth())
		raw, err := dec.ReadValue()
		if err != nil {
			return nil, false, errors.New("the message is not valid JSON")
		}
		text, isString := rawjson.Text(raw)
		if !isString {
			text = string(raw)
		}
		around, isName := path, container == '{' && position%2 == 0
		if isName {
			around, path[len(path)-1] = path[:len(path)-1], text
		}
		if replacement, changed := visit(around, text, isName); changed {
			end := int(dec.InputOffset())
			// With room for the rest, so that a large message is not copied as it grows.
			rewritten = slices.Grow(rewritten, len(data)-copied+max(0, len(replacement)-len(text)))
			rewritten, _ = jsontext.AppendQuote(append(rewritten, data[copied:end-len(raw)]...), replacement) // invalid UTF-8 becomes U+FFFD
			copied = end
		}
	}
}
