package clients

import (
	"bytes"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// MaxFileSize is the most bytes that a client's file may have.
const MaxFileSize = 4 << 20

// A format is a syntax of client files.
type format interface {
	// create gives a file that holds only the preamble and these entries.
	create(preamble map[string]any, section string, entries map[string]jsontext.Value) ([]byte, error)
	// parse reads a file that is not blank. Its errors never quote the file.
	parse(section string, data []byte) (document, error)
}

// A document is a client's file, open for edits that keep all else as it is.
// Entries go in and out as JSON, whatever the syntax.
type document interface {
	entries() map[string][]byte
	set(name string, entry []byte) error
	remove(name string)
	bytes() []byte
}

// Wanted is what a client's file should hold of ours.
type Wanted struct {
	Host     Host
	Launches map[string]Launch
	Owned    []string   // the entries that the last apply wrote
	Replaces schema.Set // others' entries that may be taken over
}

// Merged is a client's file with our entries in it. Its lists are sorted.
type Merged struct {
	Data []byte

	Added, Changed, Removed []string
	TakenOver               []string // others' entries that were overwritten or removed
	Foreign                 []string // others' entries that stay, and bypass the gate
	Conflicts               []string // those of Foreign that keep an entry of ours out
}

// Edited reports whether any entry was touched.
func (m Merged) Edited() bool { return len(m.Added)+len(m.Changed)+len(m.Removed) > 0 }

// Create gives a file that holds only our entries.
func (c Client) Create(launches map[string]Launch) ([]byte, error) {
	entries := make(map[string]jsontext.Value, len(launches))
	for name, launch := range launches {
		entry, err := c.Entry(launch)
		if err != nil {
			return nil, err
		}
		entries[name] = entry
	}
	return c.format.create(c.preamble, c.section, entries)
}

// Merge brings our entries in a file up to date. It fails if the file cannot be parsed.
func (c Client) Merge(existing []byte, wanted Wanted) (Merged, error) {
	created, err := c.Create(wanted.Launches)
	if err != nil || bytes.Equal(created, existing) {
		return Merged{Data: existing}, err
	}
	content := bytes.TrimPrefix(existing, []byte("\uFEFF"))
	if len(bytes.TrimSpace(content)) == 0 {
		return Merged{Data: created, Added: slices.Sorted(maps.Keys(wanted.Launches))}, nil
	}
	doc, err := c.format.parse(c.section, content)
	if err != nil {
		return Merged{}, err
	}
	merged, err := c.edit(doc, wanted)
	if merged.Data = existing; merged.Edited() {
		merged.Data = doc.bytes()
	}
	return merged, err
}

func (c Client) edit(doc document, wanted Wanted) (merged Merged, err error) {
	present := doc.entries()
	for _, name := range slices.Sorted(maps.Keys(present)) {
		_, granted := wanted.Launches[name]
		_, replaced := wanted.Replaces[name]
		switch ours := wanted.Host.Wrote(present[name]) || slices.Contains(wanted.Owned, name); {
		case !ours && !replaced:
			if merged.Foreign = append(merged.Foreign, name); granted {
				merged.Conflicts = append(merged.Conflicts, name)
			}
			continue
		case !ours:
			merged.TakenOver = append(merged.TakenOver, name)
		}
		if !granted {
			doc.remove(name)
			merged.Removed = append(merged.Removed, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted.Launches)) {
		entry, err := c.Entry(wanted.Launches[name])
		if err != nil {
			return Merged{}, err
		}
		old, exists := present[name]
		if wanted.Host.Wrote(old) && jsontext.Value(old).IsValid() { // of a repeated name, a client would read the one that we do not set
			entry = overlay(old, entry)
		} else {
			entry = inherit(old, entry)
		}
		switch {
		case !exists:
			merged.Added = append(merged.Added, name)
		case slices.Contains(merged.Conflicts, name) || sameJSON(old, entry):
			continue
		default:
			merged.Changed = append(merged.Changed, name)
		}
		if err := doc.set(name, entry); err != nil {
			return Merged{}, err
		}
	}
	return merged, nil
}

// overlay keeps the settings that a client or its user added to an entry of ours.
func overlay(old, entry []byte) []byte {
	for _, address := range []string{"url", "httpUrl", "serverUrl"} { // a client would go there, around the gate
		old = rawjson.Delete(old, address)
	}
	for member := range rawjson.Members(entry) {
		old = rawjson.Set(old, member.Value, string(member.Name))
	}
	return old
}

// inherit keeps, of an entry that ours replaces, the client's own settings on when to ask its user.
func inherit(old, entry []byte) []byte {
	for _, name := range []string{"tools", "default_tools_approval_mode", "trust"} {
		if value := rawjson.Get(old, name); value != nil {
			entry = rawjson.Set(entry, value, name)
		}
	}
	return entry
}

func sameJSON(a, b []byte) bool {
	x, y := jsontext.Value(slices.Clone(a)), jsontext.Value(slices.Clone(b))
	return x.Canonicalize() == nil && y.Canonicalize() == nil && bytes.Equal(x, y)
}
