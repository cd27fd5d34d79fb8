package clients

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"duduclaw.dev/duduclaw/compiler/lenient"
	"duduclaw.dev/duduclaw/schema/home"
)

// jsonFormat reads JSON with comments and trailing commas, and adds neither.
type jsonFormat struct{}

func (jsonFormat) create(preamble map[string]any, section string, entries map[string]jsontext.Value) ([]byte, error) {
	file := map[string]any{section: entries}
	maps.Copy(file, preamble)
	return home.Encode(file)
}

func (jsonFormat) parse(section string, data []byte) (document, error) {
	root, err := lenient.ParseJSON(data)
	if err != nil {
		return nil, err
	}
	doc := &jsonDocument{root: root, newline: "\n", indent: "  "}
	if bytes.Contains(data, []byte("\r\n")) {
		doc.newline = "\r\n"
	}
	top, ok := root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it is not a JSON object")
	}
	if len(top.Members) > 0 {
		before := top.Members[0].Name.BeforeExtra
		if indent := before[len(bytes.TrimRight(before, " \t")):]; len(indent) > 0 {
			doc.indent = string(indent)
		}
	}
	if indexOf(top, section) < 0 {
		doc.append(top, 1, section, &hujson.Object{})
	}
	if doc.servers, ok = top.Members[indexOf(top, section)].Value.Value.(*hujson.Object); !ok {
		return nil, fmt.Errorf("its %q is not an object", section)
	}
	// A client would read the last of two, and we would edit the first.
	for _, object := range []*hujson.Object{top, doc.servers} {
		seen := make(map[string]bool)
		for _, member := range object.Members {
			name := nameOf(member)
			if seen[name] && (object != top || name == section) {
				return nil, fmt.Errorf("it has %q twice", name)
			}
			seen[name] = true
		}
	}
	return doc, nil
}

type jsonDocument struct {
	root            hujson.Value
	servers         *hujson.Object
	newline, indent string // as the file has them
}

func nameOf(member hujson.ObjectMember) string { return member.Name.Value.(hujson.Literal).String() }

func indexOf(object *hujson.Object, name string) int {
	return slices.IndexFunc(object.Members, func(member hujson.ObjectMember) bool { return nameOf(member) == name })
}

func (d *jsonDocument) bytes() []byte { return d.root.Pack() }

func (d *jsonDocument) entries() map[string][]byte {
	entries := make(map[string][]byte, len(d.servers.Members))
	for _, member := range d.servers.Members {
		value := member.Value.Clone()
		value.Minimize()
		entries[nameOf(member)] = value.Pack()
	}
	return entries
}

func (d *jsonDocument) set(name string, entry []byte) error {
	const depth = 2
	text := jsontext.Value(slices.Clone(entry))
	if err := text.Indent(jsontext.WithIndent(d.indent)); err != nil {
		return err
	}
	value, err := hujson.Parse(bytes.ReplaceAll(text, []byte("\n"), d.lineStart(depth)))
	if err != nil {
		return err
	}
	if i := indexOf(d.servers, name); i >= 0 {
		d.servers.Members[i].Value.Value = value.Value
	} else {
		d.append(d.servers, depth, name, value.Value)
	}
	return nil
}

func (d *jsonDocument) lineStart(depth int) []byte {
	return append([]byte(d.newline), bytes.Repeat([]byte(d.indent), depth)...)
}

// append adds a last member, after any comment that ended the object.
func (d *jsonDocument) append(object *hujson.Object, depth int, name string, value hujson.ValueTrimmed) {
	object.Members = append(object.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: slices.Concat(comments(object.AfterExtra), d.lineStart(depth)), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: []byte(" "), Value: value},
	})
	object.AfterExtra = d.lineStart(depth - 1)
}

// remove keeps the comments before the entry, which may speak of its neighbour.
func (d *jsonDocument) remove(name string) {
	i := indexOf(d.servers, name)
	kept := comments(d.servers.Members[i].Name.BeforeExtra)
	d.servers.Members = slices.Delete(d.servers.Members, i, i+1)
	next := &d.servers.AfterExtra
	if i < len(d.servers.Members) {
		next = &d.servers.Members[i].Name.BeforeExtra
	} else if i > 0 {
		// To hujson, anything after the last value asks for a trailing comma.
		last := &d.servers.Members[i-1].Value
		kept, last.AfterExtra = slices.Concat(comments(last.AfterExtra), kept), nil
	}
	if len(kept) > 0 && !bytes.HasPrefix(*next, []byte(d.newline)) {
		kept = slices.Concat(kept, []byte(d.newline))
	}
	*next = slices.Concat(kept, *next)
}

func comments(extra hujson.Extra) []byte { return bytes.TrimRight(extra, " \t\r\n") }
