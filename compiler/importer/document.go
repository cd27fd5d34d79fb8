package importer

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/compiler/lenient"
	"duduclaw.dev/duduclaw/schema"
)

// maxFileSize leaves room for the history that ~/.claude.json gathers.
const maxFileSize = 32 << 20

// An object is a JSON object or a TOML table. Reading a member removes it, so
// what remains is what was not carried over.
type object = map[string]any

func readDocument(path string) (object, error) {
	data, err := schema.ReadText(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return parseDocument(path, data)
}

func parseDocument(path string, data []byte) (root object, err error) {
	if strings.TrimSpace(string(data)) == "" {
		return nil, fmt.Errorf("%s is empty", path)
	}
	if strings.EqualFold(filepath.Ext(path), ".toml") {
		if root, err = lenient.TOML(data); err != nil {
			return nil, fmt.Errorf("%s: %w; correct it and import again", path, err)
		}
		return root, nil
	}
	standard, err := lenient.JSON(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; look for a missing comma, quote or bracket, or a backslash that is not doubled", path, err)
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
