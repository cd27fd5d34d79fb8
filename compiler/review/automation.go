package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
)

func (r *runner) runAutomationTest(test schema.Test) (Outcome, error) {
	triggers, err := r.loaded.Config.AutomationTriggers()
	if err != nil {
		return Outcome{}, err
	}
	list := func(names []string) string { return cmp.Or(strings.Join(names, ", "), "nothing") }
	expected, actual := slices.Compact(slices.Sorted(slices.Values(test.Fires))), triggers.Fired(test.Event.Document())
	if slices.Equal(expected, actual) {
		return Outcome{}, nil
	}
	f := Failure{Expected: list(expected), Actual: list(actual)}
	f.Message = fmt.Sprintf("%s: expected it to fire %s, and it fires %s", test.Event.Name, f.Expected, f.Actual)
	return Outcome{Failures: []Failure{f}}, nil
}
