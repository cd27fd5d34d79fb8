package toolbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/runtime/store"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

// A tool's effect is in policy.ToolboxEffect, where the compiler can see it too.
type tool struct {
	name        string
	description string
	params      params
	run         func(ctx context.Context, args arguments) (any, error) // the result is sent as JSON text
}

type params map[string]param

// A param is both an argument's JSON Schema and its check.
type param struct {
	Type        string   `json:"type"`
	Description string   `json:"description,omitzero"`
	Enum        []string `json:"enum,omitzero"`
	MinLength   int      `json:"minLength,omitzero"`
	MaxLength   int      `json:"maxLength,omitzero"`
	Minimum     int      `json:"minimum,omitzero"`
	Maximum     int      `json:"maximum,omitzero"`
	Default     int      `json:"default,omitzero"`
	Items       *param   `json:"items,omitzero"`
	MaxItems    int      `json:"maxItems,omitzero"`
}

// The lengths of text, in characters.
const (
	nameLength = 200
	lineLength = 1000
	bodyLength = 100_000
)

func optional(description string, maxLength int) param {
	return param{Type: "string", Description: description, MaxLength: maxLength}
}

func required(description string, maxLength int) param {
	return param{Type: "string", Description: description, MinLength: 1, MaxLength: maxLength}
}

func oneOf(description string, values ...string) param {
	return param{Type: "string", Description: description, Enum: values}
}

func limit(byDefault, maximum int) param {
	return param{Type: "integer", Description: "How many to return at most", Minimum: 1, Maximum: maximum, Default: byDefault}
}

func names(description string) param {
	item := required("", nameLength)
	return param{Type: "array", Description: description, Items: &item, MaxItems: 32}
}

func (p params) required() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(name string) bool { return p[name].MinLength == 0 })
}

func (t tool) definition() object {
	effect, _ := policy.ToolboxEffect(t.name)
	return object{
		"name": t.name, "description": t.description,
		"inputSchema": object{"type": "object", "properties": t.params, "required": t.params.required(), "additionalProperties": false},
		"annotations": object{"readOnlyHint": effect == policy.Read, "destructiveHint": effect == policy.Delete, "openWorldHint": effect == policy.Send},
	}
}

func (t tool) call(ctx context.Context, raw []byte) (string, error) {
	args, err := t.params.parse(raw)
	if err != nil {
		return "", err
	}
	output, err := t.run(ctx, args)
	if err != nil {
		return "", err
	}
	data, err := json.Marshal(output, json.Deterministic(true))
	return string(data), err
}

// arguments are those that were given, checked, and the defaults.
type arguments map[string]any

func (a arguments) text(name string) string {
	value, _ := a[name].(string)
	return value
}

func (a arguments) number(name string) int {
	value, _ := a[name].(int)
	return value
}

func (a arguments) list(name string) []string {
	value, _ := a[name].([]string)
	return value
}

func (p params) parse(raw []byte) (arguments, error) {
	var given map[string]jsontext.Value
	if raw != nil && json.Unmarshal(raw, &given) != nil {
		return nil, errors.New("the arguments must be a JSON object")
	}
	args := arguments{}
	for name, value := range given {
		param, known := p[name]
		if !known {
			return nil, fmt.Errorf("unknown argument %q; this tool takes %q", text.Clip(name, nameLength), slices.Sorted(maps.Keys(p)))
		} else if value.Kind() == 'n' {
			continue
		}
		var err error
		if args[name], err = param.parse(value); err != nil {
			return nil, fmt.Errorf("%s %w", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if args[name] == nil && p[name].MinLength > 0 {
			return nil, fmt.Errorf("%s is required", name)
		} else if args[name] == nil && p[name].Default != 0 {
			args[name] = p[name].Default
		}
	}
	return args, nil
}

func (p param) parse(value jsontext.Value) (any, error) {
	switch p.Type {
	case "integer":
		var n float64
		if json.Unmarshal(value, &n) != nil || n < float64(p.Minimum) || n > float64(p.Maximum) || n != float64(int(n)) {
			return nil, fmt.Errorf("must be an integer from %d to %d", p.Minimum, p.Maximum)
		}
		return int(n), nil
	case "array":
		var items []string
		if json.Unmarshal(value, &items) != nil || len(items) > p.MaxItems {
			return nil, fmt.Errorf("must be an array of at most %d strings", p.MaxItems)
		}
		for _, item := range items {
			if err := p.Items.check(item); err != nil {
				return nil, fmt.Errorf("has an item that %w", err)
			}
		}
		return items, nil
	default:
		var s string
		if json.Unmarshal(value, &s) != nil {
			return nil, errors.New("must be a string")
		}
		return s, p.check(s)
	}
}

func (p param) check(s string) error {
	switch {
	case p.Enum != nil && !slices.Contains(p.Enum, s):
		return fmt.Errorf("must be one of %q", p.Enum)
	case p.MinLength > 0 && strings.TrimSpace(s) == "":
		return errors.New("must not be empty")
	case p.MaxLength > 0 && utf8.RuneCountInString(s) > p.MaxLength:
		return fmt.Errorf("must have at most %d characters", p.MaxLength)
	case strings.ContainsRune(s, 0): // PostgreSQL cannot keep it
		return errors.New("must not contain the character U+0000")
	default:
		return nil
	}
}

// naming says what store.ErrNotFound is about, and which tool finds those that exist.
func naming(err error, kind, name, finder string) error {
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("there is no %s %q; try %s", kind, name, finder)
	}
	return err
}
