// Package lenient reads JSON and TOML as people keep them in the settings of
// their clients. Its errors say where a fault is and, unlike those of the
// parsers, never quote the file, which may hold credentials.
package lenient

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
)

// ParseJSON reads JSON that may have comments and trailing commas, and keeps both.
func ParseJSON(data []byte) (hujson.Value, error) {
	if err := checkNesting(data); err != nil {
		return hujson.Value{}, err
	}
	// Without one more line break, hujson refuses a comment on the last line.
	root, err := hujson.Parse(slices.Concat(data, []byte("\n")))
	if err != nil {
		return root, fmt.Errorf("it is not valid JSON at %s", regexp.MustCompile(`line \d+, column \d+`).FindString(err.Error()))
	}
	root.AfterExtra = root.AfterExtra[:len(root.AfterExtra)-1]
	return root, nil
}

// JSON gives standard JSON for what ParseJSON reads.
func JSON(data []byte) ([]byte, error) {
	if jsontext.Value(data).IsValid() {
		return data, nil
	} else if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("it is empty")
	}
	root, err := ParseJSON(data)
	if err != nil {
		return nil, err
	}
	root.Standardize()
	return root.Pack(), nil
}

// TOML reads a document's root table.
func TOML(data []byte) (root map[string]any, _ error) {
	if err := checkNesting(data); err != nil {
		return nil, err
	}
	err := toml.Unmarshal(data, &root)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := syntax.Position()
		return nil, fmt.Errorf("it is not valid TOML at line %d, column %d", line, column)
	} else if err != nil {
		return nil, errors.New("it is not valid TOML, as it defines a key or table twice")
	}
	return root, nil
}

// checkNesting stands in for the bound that the parsers lack: no file nests deeper than it has brackets.
func checkNesting(data []byte) error {
	const maxBrackets = 100_000
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxBrackets {
		return fmt.Errorf("it has more than %d objects and arrays", maxBrackets)
	}
	return nil
}
