package clients

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2/unstable"

	"duduclaw.dev/duduclaw/compiler/lenient"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// tomlFormat edits whole lines, so that all others stay byte for byte.
type tomlFormat struct{}

func (tomlFormat) create(_ map[string]any, section string, entries map[string]jsontext.Value) ([]byte, error) {
	var tables []string
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		tables = append(tables, tomlTable(section, name, entries[name]))
	}
	return append([]byte{}, strings.Join(tables, "\n")...), nil
}

func (tomlFormat) parse(section string, data []byte) (document, error) {
	root, err := lenient.TOML(data)
	if err != nil {
		return nil, err
	}
	servers, ok := root[section].(map[string]any)
	if !ok && root[section] != nil {
		return nil, fmt.Errorf("its %q is not a table", section)
	}
	doc := &tomlDocument{section: section, servers: servers, newline: "\n", lines: make(map[string][]int), headers: make(map[string]int)}
	if bytes.Contains(data, []byte("\r\n")) {
		doc.newline = "\r\n"
	}
	return doc, doc.cut(data)
}

type tomlDocument struct {
	section, newline string
	servers          map[string]any

	pieces  []string         // the file, cut around each line of an entry
	lines   map[string][]int // the pieces of each entry
	headers map[string]int   // the piece that is its first table header
}

func (d *tomlDocument) cut(data []byte) error {
	var parser unstable.Parser
	var table []string
	done := 0
	for parser.Reset(data); parser.NextExpression(); {
		node := parser.Expression()
		isHeader, path, span := node.Kind != unstable.KeyValue, slices.Clone(table), node.Raw
		if isHeader {
			path, span = nil, node.Child().Raw
		}
		for keys := node.Key(); keys.Next(); {
			path = append(path, string(keys.Node().Data))
		}
		if isHeader {
			table = path[:min(len(path), 2)]
		}
		if path[0] != d.section || len(path) == 1 && isHeader {
			continue
		} else if len(path) == 1 {
			return fmt.Errorf("its %q is an inline table, to which nothing can be added (write each server as [%[1]s.NAME])", d.section)
		}
		start, end := bytes.LastIndexByte(data[:span.Offset], '\n')+1, int(span.Offset+span.Length)
		if rest := bytes.IndexByte(data[end:], '\n'); rest >= 0 {
			end += rest + 1
		} else {
			end = len(data)
		}
		d.pieces, done = append(d.pieces, string(data[done:start]), string(data[start:end])), end
		name, piece := path[1], len(d.pieces)-1
		if d.lines[name] = append(d.lines[name], piece); isHeader && d.headers[name] == 0 {
			d.headers[name] = piece
		}
	}
	d.pieces = append(d.pieces, string(data[done:]))
	return parser.Error()
}

func (d *tomlDocument) bytes() []byte { return append([]byte{}, strings.Join(d.pieces, "")...) }

func (d *tomlDocument) entries() map[string][]byte {
	entries := make(map[string][]byte, len(d.servers))
	for name, server := range d.servers {
		entries[name], _ = json.Marshal(server, json.Deterministic(true)) // what JSON cannot hold is no entry of ours
	}
	return entries
}

func (d *tomlDocument) set(name string, entry []byte) error {
	table := strings.ReplaceAll(tomlTable(d.section, name, entry), "\n", d.newline)
	if header := d.headers[name]; header > 0 {
		before := d.pieces[header-1]
		d.remove(name)
		d.pieces[header-1], d.pieces[header] = before, table
		return nil
	}
	d.remove(name)
	for _, last := range slices.Backward(d.pieces) {
		if last != "" {
			if table = d.newline + table; !strings.HasSuffix(last, "\n") {
				table = d.newline + table
			}
			break
		}
	}
	d.pieces = append(d.pieces, table)
	return nil
}

// remove keeps the comments that have a line of their own, which may speak of a neighbour.
func (d *tomlDocument) remove(name string) {
	for _, piece := range d.lines[name] {
		if before := d.pieces[piece-1]; before == d.newline || strings.HasSuffix(before, "\n"+d.newline) {
			d.pieces[piece-1] = strings.TrimSuffix(before, d.newline)
		}
		d.pieces[piece] = ""
	}
}

func tomlTable(section, name string, entry []byte) string {
	return fmt.Sprintf("[%s.%s]\n%s\n", section, tomlKey(name), strings.Join(tomlPairs(entry), "\n"))
}

func tomlPairs(object []byte) (pairs []string) {
	for member := range rawjson.Members(object) {
		pairs = append(pairs, tomlKey(string(member.Name))+" = "+InlineTOML(member.Value))
	}
	return pairs
}

func tomlKey(name string) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if name != "" && strings.Trim(name, bare) == "" {
		return name
	}
	return InlineTOML(rawjson.Quote(name))
}

// InlineTOML writes a compact JSON value that holds no null as TOML, on one line.
func InlineTOML(value []byte) string {
	switch value[0] {
	case '{':
		return "{ " + strings.Join(tomlPairs(value), ", ") + " }"
	case '[':
		var elements []string
		for element := range rawjson.Elements(value) {
			elements = append(elements, InlineTOML(element))
		}
		return "[" + strings.Join(elements, ", ") + "]"
	default:
		return strings.ReplaceAll(string(value), "\x7f", `\u007f`) // the one character that only TOML escapes
	}
}
