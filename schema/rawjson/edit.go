package rawjson

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Quote returns text as a JSON string.
func Quote(text string) []byte {
	quoted, _ := jsontext.AppendQuote(nil, text) // invalid UTF-8 becomes U+FFFD
	return quoted
}

// Array joins JSON values into an array.
func Array(elements [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(elements, []byte(",")), []byte("]"))
}

// Set returns a copy of doc with value at path. A step of the path that is
// missing, or is no object, becomes a new object.
func Set(doc, value []byte, path ...string) []byte {
	if len(path) == 0 {
		return value
	}
	if member, ok := find(doc, path[0]); ok {
		return slices.Concat(doc[:member.ValueStart()], Set(member.Value, value, path[1:]...), doc[member.End:])
	}
	closing := bytes.LastIndexByte(doc, '}')
	if !IsObject(doc) || closing < 0 {
		doc, closing = []byte("{}"), 1
	}
	var comma []byte
	if !bytes.HasSuffix(bytes.TrimSpace(doc[:closing]), []byte("{")) {
		comma = []byte(",")
	}
	return slices.Concat(doc[:closing], comma, Quote(path[0]), []byte(":"), Set(nil, value, path[1:]...), doc[closing:])
}

// Without returns object less every member that has one of the names, in any case.
func Without(object []byte, names ...string) []byte {
	var kept [][]byte
	for member := range Members(object) {
		if !slices.ContainsFunc(names, func(name string) bool { return bytes.EqualFold(member.Name, []byte(name)) }) {
			kept = append(kept, object[member.Start:member.End])
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(kept, []byte(",")), []byte("}"))
}

// Delete returns doc without the member at path. It never changes doc itself.
func Delete(doc []byte, path ...string) []byte {
	member, ok := find(doc, path[0])
	if !ok {
		return doc
	}
	if len(path) > 1 {
		return slices.Concat(doc[:member.ValueStart()], Delete(member.Value, path[1:]...), doc[member.End:])
	}
	before, after := bytes.TrimSpace(doc[:member.Start]), bytes.TrimSpace(doc[member.End:])
	if rest, ok := bytes.CutPrefix(after, []byte(",")); ok {
		return slices.Concat(before, rest)
	}
	return slices.Concat(bytes.TrimSuffix(before, []byte(",")), after)
}
