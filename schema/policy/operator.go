package policy

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// An Op compares a field with a condition's value.
type Op string

// The operators.
const (
	OpEq       Op = "eq"
	OpNeq      Op = "neq"
	OpIn       Op = "in"
	OpNotIn    Op = "not_in"
	OpGt       Op = "gt"
	OpGte      Op = "gte"
	OpLt       Op = "lt"
	OpLte      Op = "lte"
	OpContains Op = "contains"
	OpMatches  Op = "matches"
	OpUnder    Op = "under"
)

// A test judges the JSON value of a field that is present.
type test func(value []byte) Truth

func (op Op) compile(operand []byte) (test, error) {
	switch op {
	case OpEq:
		return func(value []byte) Truth { return equal(value, operand) }, nil
	case OpNeq:
		return func(value []byte) Truth { return equal(value, operand).not() }, nil
	case OpIn, OpNotIn:
		return op.compileMembership(operand)
	case OpGt, OpGte, OpLt, OpLte:
		return op.compileOrder(operand)
	case OpContains:
		return func(value []byte) Truth { return contains(value, operand) }, nil
	case OpMatches:
		return compileRegexp(operand)
	case OpUnder:
		return compileUnder(operand)
	default:
		return nil, errors.New("no such operator")
	}
}

func (op Op) compileMembership(operand []byte) (test, error) {
	options := slices.Collect(rawjson.Elements(operand))
	if len(options) == 0 {
		return nil, errors.New("the value must be a list that is not empty")
	}
	return func(value []byte) Truth {
		// A list may mix types; only a value like none of them is of the wrong type.
		truth := Unknown
		for _, option := range options {
			if same := equal(value, option); same != Unknown && truth != True {
				truth = same
			}
		}
		if op == OpNotIn {
			return truth.not()
		}
		return truth
	}, nil
}

func (op Op) compileOrder(operand []byte) (test, error) {
	limit, ok := parseNumber(operand)
	if !ok {
		return nil, errors.New("the value must be a number")
	}
	return func(value []byte) Truth {
		number, ok := parseNumber(value)
		if !ok {
			return Unknown
		}
		switch number.Cmp(limit) {
		case -1:
			return truthOf(op == OpLt || op == OpLte)
		case 0:
			return truthOf(op == OpGte || op == OpLte)
		default:
			return truthOf(op == OpGt || op == OpGte)
		}
	}, nil
}

func contains(value, operand []byte) Truth {
	if bytes.HasPrefix(value, []byte("[")) {
		truth := False
		for element := range rawjson.Elements(value) {
			truth = truth.or(equal(element, operand))
		}
		return truth
	}
	part, ok := rawjson.Text(operand)
	if !ok {
		return Unknown
	}
	return onText(func(text string) Truth { return truthOf(strings.Contains(text, part)) })(value)
}

func compileRegexp(operand []byte) (test, error) {
	pattern, ok := rawjson.Text(operand)
	if !ok {
		return nil, errors.New("the value must be a regular expression in a string")
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	plain, errPlain := regexp.Compile(`^(?:` + pattern + `)$`)
	acrossLines, errAcross := regexp.Compile(`^(?s:` + pattern + `)$`)
	if err := errors.Join(errPlain, errAcross); err != nil {
		return nil, fmt.Errorf("the expression cannot be anchored: %w", err)
	}
	return onText(func(text string) Truth {
		matched := plain.MatchString(text)
		// A line break must not be a way around ".*secret.*", nor a way into it.
		if !matched && strings.Contains(text, "\n") && acrossLines.MatchString(text) {
			return Unknown
		}
		return truthOf(matched)
	}), nil
}

func compileUnder(operand []byte) (test, error) {
	root, ok := rawjson.Text(operand)
	if !ok || !filepath.IsAbs(root) {
		return nil, errors.New("the value must be an absolute path")
	}
	return onText(func(path string) Truth {
		if !filepath.IsAbs(path) || strings.ContainsRune(path, 0) {
			return Unknown
		}
		under := isUnder(root, path)
		// Most of macOS's disks ignore case, and some do not.
		if !under && runtime.GOOS == "darwin" && isUnder(strings.ToLower(root), strings.ToLower(path)) {
			return Unknown
		}
		return truthOf(under)
	}), nil
}

func isUnder(root, path string) bool {
	relative, err := filepath.Rel(root, path)
	return err == nil && filepath.IsLocal(relative)
}

func onText(judge func(string) Truth) test {
	return func(value []byte) Truth {
		text, ok := rawjson.Text(value)
		if !ok {
			return Unknown
		}
		return judge(text)
	}
}
