package policy

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/rawjson"
)

// equal compares two JSON values. Values of different types are Unknown: a
// server may well take "5" for 5.
func equal(a, b []byte) Truth {
	kind := kindOf(a)
	if kind != kindOf(b) {
		return Unknown
	}
	switch kind {
	case '"':
		x, _ := rawjson.Text(a)
		y, _ := rawjson.Text(b)
		return truthOf(x == y)
	case '0':
		x, okX := parseNumber(a)
		y, okY := parseNumber(b)
		if !okX || !okY {
			return Unknown
		}
		return truthOf(x.Cmp(y) == 0)
	case '[':
		return equalArrays(a, b)
	case '{':
		return equalObjects(a, b)
	default:
		return truthOf(bytes.Equal(a, b))
	}
}

func equalArrays(a, b []byte) Truth {
	xs, ys := slices.Collect(rawjson.Elements(a)), slices.Collect(rawjson.Elements(b))
	if len(xs) != len(ys) {
		return False
	}
	differs := False
	for i := range xs {
		differs = differs.or(equal(xs[i], ys[i]).not())
	}
	return differs.not()
}

// equalObjects walks b, the condition's own value, so that its cost does not
// grow with the square of what a caller sends.
func equalObjects(a, b []byte) Truth {
	differs, extra := False, 0
	for range rawjson.Members(a) {
		extra++
	}
	for member := range rawjson.Members(b) {
		extra--
		if value, found := lookup(a, []string{string(member.Name)}); found == True {
			differs = differs.or(equal(value, member.Value).not())
		} else {
			differs = differs.or(found.not())
		}
	}
	return differs.or(truthOf(extra != 0)).not()
}

func kindOf(value []byte) jsontext.Kind {
	kind := jsontext.Value(value).Kind()
	if kind == 'f' {
		return 't'
	}
	return kind
}

// maxNumberLength bounds the cost of exact arithmetic.
const maxNumberLength = 400

// parseNumber reads a JSON number exactly. It refuses a fraction that a
// server would round to another value, such as 99.999999999999999999.
func parseNumber(value []byte) (*big.Rat, bool) {
	if kindOf(value) != '0' || len(value) > maxNumberLength {
		return nil, false
	}
	if !bytes.ContainsAny(value, ".eE") {
		return new(big.Rat).SetString(string(value))
	}
	rounded, err := strconv.ParseFloat(string(value), 64)
	if err != nil || math.IsInf(rounded, 0) {
		return nil, false
	}
	if rounded == 0 { // settled by its digits: 1e-999999 would be costly to expand
		mantissa, _, _ := bytes.Cut(bytes.ToLower(value), []byte("e"))
		return new(big.Rat), !bytes.ContainsAny(mantissa, "123456789")
	}
	exact, ok := new(big.Rat).SetString(string(value))
	shortest, _ := new(big.Rat).SetString(strconv.FormatFloat(rounded, 'g', -1, 64))
	return exact, ok && exact.Cmp(shortest) == 0
}
