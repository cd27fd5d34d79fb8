package schema

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// An Event is what conditions and templates see of one. Only its Data is the server's own.
type Event struct {
	Server       string         `json:"server,omitzero"`
	Name         string         `json:"name"`
	Agent        string         `json:"agent_id,omitzero"`
	Subscription string         `json:"subscription,omitzero"`
	Lane         policy.Lane    `json:"lane,omitzero"` // empty means policy.Explore
	Suspicious   bool           `json:"suspicious,omitzero"`
	Data         jsontext.Value `json:"data,omitzero"`
}

// EventFields are the members of an event's Document.
func EventFields() []string {
	return []string{"server", "name", "agent_id", "subscription", "lane", "suspicious", "data"}
}

// Document is the event as a JSON object.
func (e Event) Document() []byte {
	if len(e.Data) == 0 {
		e.Data = jsontext.Value("{}")
	}
	return fmt.Appendf(nil, `{"server":%s,"name":%s,"agent_id":%s,"subscription":%s,"lane":%q,"suspicious":%t,"data":%s}`,
		rawjson.Quote(e.Server), rawjson.Quote(e.Name), rawjson.Quote(e.Agent), rawjson.Quote(e.Subscription),
		cmp.Or(e.Lane, policy.Explore), e.Suspicious, []byte(e.Data))
}

// Triggers are named conditions over events. They are safe for concurrent use.
type Triggers []trigger

type trigger struct {
	name string
	when *policy.Matcher // nil matches every event
}

// CompileTriggers prepares conditions, of which a nil one matches every event.
func CompileTriggers(conditions map[string]*policy.Condition) (Triggers, error) {
	triggers := make(Triggers, len(conditions))
	for i, name := range slices.Sorted(maps.Keys(conditions)) {
		if triggers[i].name = name; conditions[name] != nil {
			var err error
			if triggers[i].when, err = conditions[name].Compile(); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return triggers, nil
}

// AutomationTriggers prepares the conditions of the automations.
func (c *Config) AutomationTriggers() (Triggers, error) {
	conditions := make(map[string]*policy.Condition, len(c.Automations))
	for name, automation := range c.Automations {
		conditions[name] = automation.When
	}
	return CompileTriggers(conditions)
}

// Fired lists, sorted, the names whose condition holds for an event's Document. Unknown is false.
func (t Triggers) Fired(document []byte) (names []string) {
	for _, trigger := range t {
		if trigger.when == nil || trigger.when.Match(document) == policy.True {
			names = append(names, trigger.name)
		}
	}
	return names
}

// A Template is text in which {data.title} stands for that field of an event. Other braces are text.
type Template string

// Expand replaces each field with what fill gives for its path.
func (t Template) Expand(fill func(path []string) string) string {
	return regexp.MustCompile(`\{[\pL\pN_-]+(\.[\pL\pN_@$-]+)*\}`).ReplaceAllStringFunc(string(t), func(field string) string {
		return fill(strings.Split(field[1:len(field)-1], "."))
	})
}
