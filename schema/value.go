package schema

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Value is plain text or a reference to a secret.
type Value struct {
	Text   string
	Secret string // the secret's name; empty for plain text
	Format string // text around the secret, which replaces its {}
}

type secretReference struct {
	Secret string `json:"secret"`
	Format string `json:"format,omitzero"`
}

// MarshalJSONTo writes a string or a {secret, format} object.
func (v Value) MarshalJSONTo(enc *jsontext.Encoder) error {
	if v.Secret == "" {
		return enc.WriteToken(jsontext.String(v.Text))
	}
	return json.MarshalEncode(enc, secretReference{v.Secret, v.Format})
}

// UnmarshalJSONFrom reads what MarshalJSONTo writes.
func (v *Value) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	*v = Value{}
	if dec.PeekKind() == '"' {
		return json.UnmarshalDecode(dec, &v.Text)
	}
	var reference secretReference
	err := json.UnmarshalDecode(dec, &reference)
	v.Secret, v.Format = reference.Secret, reference.Format
	return err
}

// SecretValues maps the names of secrets to their values.
type SecretValues map[string]string

// Resolve returns the text that v stands for.
func (s SecretValues) Resolve(v Value) (string, error) {
	if v.Secret == "" {
		return v.Text, nil
	}
	secret, ok := s[v.Secret]
	switch {
	case !ok:
		return "", fmt.Errorf(`secret %q has no value on this host; "duduclaw apply" says why`, v.Secret)
	case v.Format == "":
		return secret, nil
	default:
		return strings.ReplaceAll(v.Format, "{}", secret), nil
	}
}

// SecretNames lists the secrets that values refer to, sorted and once each.
func SecretNames(values []Value) []string {
	var names []string
	for _, value := range values {
		if value.Secret != "" {
			names = append(names, value.Secret)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A Set is a group of names. In CUE it is a struct, `a: {}`, because two files
// that add to a list would be merged by position.
type Set map[string]struct{}

// A Duration is written as Go writes one, or with days first: "5m", "7d", "1d12h".
type Duration time.Duration

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	const hoursPerDay, longest = 24, 100 * 365 * time.Hour
	days, rest, hasDays := strings.Cut(string(text), "d")
	if !hasDays {
		days, rest = "0", days
	} else if rest == "" {
		rest = "0"
	}
	daysAsHours, errDays := time.ParseDuration(days + "h")
	remainder, errRest := time.ParseDuration(rest)
	if errDays != nil || errRest != nil || daysAsHours < 0 || remainder < 0 || daysAsHours > longest {
		return fmt.Errorf(`%q is not a duration: write it like "30s", "5m", "2h" or "7d"`, text)
	}
	*d = Duration(daysAsHours*hoursPerDay + remainder)
	return nil
}
