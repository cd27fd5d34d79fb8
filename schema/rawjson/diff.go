package rawjson

import (
	"bytes"
	"maps"
	"slices"
)

// EachDifference visits, by name, the members in which two objects differ. An absent one is nil.
func EachDifference(before, after []byte, visit func(name string, before, after []byte)) {
	pairs := map[string][2][]byte{}
	for side, object := range [][]byte{before, after} {
		for member := range Members(object) {
			pair := pairs[string(member.Name)]
			pair[side] = member.Value
			pairs[string(member.Name)] = pair
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		if pair := pairs[name]; !bytes.Equal(pair[0], pair[1]) {
			visit(name, pair[0], pair[1])
		}
	}
}
