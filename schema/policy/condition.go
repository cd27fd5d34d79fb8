package policy

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A Condition tests a call's arguments or an event. It has a Field, Op and
// Value, or All, or Any.
type Condition struct {
	Field string         `json:"field,omitzero"` // a dotted path
	Op    Op             `json:"op,omitzero"`
	Value jsontext.Value `json:"value,omitzero"`
	All   []Condition    `json:"all,omitzero"`
	Any   []Condition    `json:"any,omitzero"`
}

// A Truth is the outcome of a condition.
type Truth string

// The outcomes of a condition.
const (
	False   Truth = "false"
	True    Truth = "true"
	Unknown Truth = "unknown" // the document does not settle it
)

func truthOf(holds bool) Truth {
	if holds {
		return True
	}
	return False
}

func (t Truth) not() Truth {
	if t == Unknown {
		return Unknown
	}
	return truthOf(t == False)
}

// or is True if either is, and False only if both are.
func (t Truth) or(other Truth) Truth {
	if t == True || other == False {
		return t
	}
	return other
}

// A Matcher is a compiled Condition. It is safe for concurrent use.
type Matcher struct {
	match func(document []byte) Truth
}

// Match evaluates the condition over a valid JSON object, which may be nil.
func (m *Matcher) Match(document []byte) Truth { return m.match(document) }

// Compile checks the condition and prepares it for matching.
func (c Condition) Compile() (*Matcher, error) {
	isTest := c.Field != "" || c.Op != "" || c.Value != nil
	switch {
	case isTest && c.All == nil && c.Any == nil:
		return c.compileTest()
	case !isTest && len(c.All) > 0 && c.Any == nil:
		return compileGroup(c.All, Truth.not)
	case !isTest && len(c.Any) > 0 && c.All == nil:
		return compileGroup(c.Any, func(t Truth) Truth { return t })
	default:
		return nil, errors.New("a condition is one of {field, op, value}, {all: […]} and {any: […]}, and a list cannot be empty")
	}
}

// compileGroup builds "any"; with negation on both sides, that is "all".
func compileGroup(conditions []Condition, sign func(Truth) Truth) (*Matcher, error) {
	parts := make([]*Matcher, len(conditions))
	for i, condition := range conditions {
		var err error
		if parts[i], err = condition.Compile(); err != nil {
			return nil, err
		}
	}
	return &Matcher{func(document []byte) Truth {
		truth := False
		for _, part := range parts {
			truth = truth.or(sign(part.match(document)))
		}
		return sign(truth)
	}}, nil
}

func (c Condition) compileTest() (*Matcher, error) {
	if c.Field == "" || c.Op == "" || c.Value == nil {
		return nil, errors.New("a test needs all of field, op and value")
	}
	test, err := c.Op.compile(bytes.TrimSpace(c.Value))
	if err != nil {
		return nil, fmt.Errorf("op %q: %w", c.Op, err)
	}
	path, whenMissing := strings.Split(c.Field, "."), False
	if c.Op == OpNeq || c.Op == OpNotIn {
		whenMissing = Unknown
	}
	return &Matcher{func(document []byte) Truth {
		switch value, found := lookup(document, path); found {
		case True:
			return test(value)
		case False:
			return whenMissing
		default:
			return Unknown
		}
	}}, nil
}

// lookup finds a field. A name that differs only by case makes it unknown,
// since a server written in Go would read that member in its place.
func lookup(document []byte, path []string) (value []byte, found Truth) {
	for _, name := range path {
		if len(document) == 0 {
			return nil, False
		}
		if !rawjson.IsObject(document) {
			return nil, Unknown
		}
		value = nil
		for member := range rawjson.Members(document) {
			if !strings.EqualFold(string(member.Name), name) {
				continue
			}
			if value != nil || string(member.Name) != name {
				return nil, Unknown
			}
			value = member.Value
		}
		document = value
	}
	return value, truthOf(value != nil)
}
