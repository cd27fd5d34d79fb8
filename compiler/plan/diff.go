package plan

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// diffResources compares two configs, given as compact JSON with sorted keys.
func diffResources(before, after []byte) []Change {
	var changes []Change
	rawjson.EachDifference(before, after, func(section string, before, after []byte) {
		// A plural holds resources by name; any other section is one resource.
		if kind, plural := strings.CutSuffix(section, "s"); plural && section != "metrics" {
			rawjson.EachDifference(before, after, func(name string, before, after []byte) {
				changes = append(changes, diffResource(kind, name, before, after))
			})
		} else if section != "name" {
			changes = append(changes, diffResource(section, "", before, after))
		}
	})
	return changes
}

func diffResource(kind, name string, before, after []byte) Change {
	change := Change{Action: actionOf(before, after), Kind: kind, Name: name}
	if change.Action != Remove && (change.Action != Add || string(after) != "{}") {
		change.Fields = diffFields("", before, after)
	}
	return change
}

// diffHosts compares what a home remembers beside the config.
func diffHosts(before, after *home.Applied) []Change {
	describe := func(applied *home.Applied) []byte {
		data, _ := json.Marshal(struct { // strings cannot fail to encode
			ConfigDir string `json:"config_dir"`
			Branch    string `json:"branch,omitzero"`
			Binary    string `json:"binary"`
			home.Selection
		}{applied.ConfigDir, applied.Branch, applied.Binary, applied.Selection})
		return data
	}
	if fields := diffFields("", describe(before), describe(after)); len(fields) > 0 {
		return []Change{{Action: Update, Kind: "home", Fields: fields}}
	}
	return nil
}

// diffFields goes down to single values, but shows a small new or removed struct, such as a rule, whole.
func diffFields(path string, before, after []byte) []Field {
	if bytes.Equal(before, after) {
		return nil
	}
	whole := slices.Concat(before, after)
	switch {
	case before != nil && after != nil && (!rawjson.IsObject(before) || !rawjson.IsObject(after)):
	case !rawjson.IsObject(whole) || string(whole) == "{}":
	case (before == nil || after == nil) && strings.Contains(path, "."):
	default:
		var fields []Field
		rawjson.EachDifference(before, after, func(name string, before, after []byte) {
			if name == "" || strings.ContainsAny(name, `. "`) {
				name = strconv.Quote(name)
			}
			fields = append(fields, diffFields(strings.TrimPrefix(path+"."+name, "."), before, after)...)
		})
		return fields
	}
	return []Field{{actionOf(before, after), path, before, after}}
}

func actionOf(before, after []byte) Action {
	switch {
	case before == nil:
		return Add
	case after == nil:
		return Remove
	default:
		return Update
	}
}
