package importer

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize leaves room for the history that ~/.claude.json gathers.
const maxFileSize = 32 << 20

// An object is a JSON object or a TOML table. Reading a member removes it, so
// what remains is what was not carried over.
type object = map[string]any

func readDocument(path string) (object, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is over %d MiB; copy its servers into a file of their own", path, maxFileSize>>20)
	}
	return parseDocument(path, data)
}

// parseDocument words its own errors, as those of the parsers quote the file.
func parseDocument(path string, data []byte) (root object, err error) {
	if strings.TrimSpace(string(data)) == "" {
		return nil, fmt.Errorf("%s is empty", path)
	}
	if strings.EqualFold(filepath.Ext(path), ".toml") {
		err := toml.Unmarshal(data, &root)
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := syntax.Position()
			return nil, fmt.Errorf("%s:%d:%d: this is not valid TOML; correct it and import again", path, line, column)
		} else if err != nil {
			return nil, fmt.Errorf("%s is not valid TOML; look for a key or table that is defined twice", path)
		}
		return root, nil
	}
	if nesting(data) > 200 {
		return nil, fmt.Errorf("%s is nested too deeply to be a client's config", path)
	}
	standard, err := hujson.Standardize(append(data, '\n'))
	if err != nil {
		if at := regexp.MustCompile(`line (\d+), column (\d+)`).FindStringSubmatch(err.Error()); at != nil {
			path += ":" + at[1] + ":" + at[2]
		}
		return nil, fmt.Errorf("%s: this is not valid JSON; look for a missing comma, quote or bracket, or a backslash that is not doubled", path)
	}
	err = json.Unmarshal(standard, &root, json.WithUnmarshalers(json.UnmarshalFromFunc(numberAsWritten)))
	switch syntax, ok := errors.AsType[*jsontext.SyntacticError](err); {
	case ok && errors.Is(err, jsontext.ErrDuplicateName):
		return nil, fmt.Errorf("%s: %s is given twice; remove the one that is not meant", path, syntax.JSONPointer)
	case ok:
		return nil, fmt.Errorf("%s: %s is not UTF-8 text; save the file as UTF-8", path, syntax.JSONPointer)
	case err != nil || root == nil:
		return nil, fmt.Errorf("%s does not hold a JSON object, as a client's config does", path)
	}
	return root, nil
}

// nesting estimates the depth of JSON, which the lenient parser does not bound.
func nesting(data []byte) (deepest int) {
	depth := 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth = max(depth-1, 0)
		case '"':
			for i++; i < len(data) && data[i] != '"' && data[i] != '\n'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		}
	}
	return deepest
}

// numberAsWritten keeps every digit of an id that was saved as a number.
func numberAsWritten(decoder *jsontext.Decoder, into *any) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	number, err := decoder.ReadValue()
	*into = string(number)
	return err
}

// take removes a member, under the first of its spellings that is there.
func take(o object, keys ...string) (key string, value any) {
	for _, key := range keys {
		if value, ok := o[key]; ok {
			delete(o, key)
			return key, value
		}
	}
	return "", nil
}

func child(o object, key string) object {
	member, _ := o[key].(object)
	return member
}

// scalar gives the text of a string, number or boolean.
func scalar(value any) (text string, ok bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case bool, int64:
		return fmt.Sprint(value), true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	}
	return "", false
}

// scalars gives the texts of a list, or of a lone value.
func scalars(value any) (texts []string, ok bool) {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	texts = make([]string, len(list))
	for i, element := range list {
		if texts[i], ok = scalar(element); !ok {
			return nil, false
		}
	}
	return texts, true
}
