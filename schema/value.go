package schema

import (
	"fmt"
	"slices"
	"strings"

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
