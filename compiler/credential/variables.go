package credential

import (
	"maps"
	"slices"
	"strings"
)

// InVariables returns the values that hold a credential, and each credential by itself.
func InVariables(variables map[string]string) (found []string) {
	f := NewFinder()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		// An id looks as random as a key, and a model needs it for its calls.
		isID := strings.HasSuffix(strings.ToUpper(name), "_ID") && !f.IsName(name)
		value := variables[name]
		if span := f.Find(name, value); span.Found() && !isID {
			found = append(found, value, value[span.Start:span.End])
		}
	}
	return slices.Compact(found)
}
