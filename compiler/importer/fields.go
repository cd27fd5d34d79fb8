package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (e *entry) text(o object, keys ...string) string {
	key, value := take(o, keys...)
	text, ok := scalar(value)
	if !ok && value != nil {
		e.refuse("%s is not text", key)
	}
	return text
}

// list is nil only if the key is absent.
func (e *entry) list(o object, keys ...string) []string {
	key, value := take(o, keys...)
	list, ok := scalars(value)
	if !ok && value != nil {
		e.refuse("%s is not a list of text", key)
	}
	return list
}

func (e *entry) phrase(o object, keys ...string) phrase {
	if text := e.text(o, keys...); text != "" {
		return e.dialect.parse(text)
	}
	return nil
}

func (e *entry) phrases(o object, key string) (phrases []phrase) {
	if o[key] == "" {
		delete(o, key)
	}
	for _, text := range e.list(o, key) {
		phrases = append(phrases, e.dialect.parse(text))
	}
	return phrases
}

func (e *entry) table(o object, keys ...string) map[string]phrase {
	key, value := take(o, keys...)
	members, ok := value.(object)
	if !ok && value != nil {
		e.refuse("%s is not an object", key)
	}
	table := map[string]phrase{}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if text, ok := scalar(members[name]); ok {
			table[name] = e.dialect.parse(text)
		} else {
			e.unsupported = append(e.unsupported, key+"."+name)
		}
	}
	return table
}

func (e *entry) switchedTo(o object, key string, position bool) bool {
	value := strings.ToLower(e.text(o, key))
	if value != "" && value != "true" && value != "false" {
		e.refuse("%s is neither true nor false", key)
	}
	return value == fmt.Sprint(position)
}

func (e *entry) leftOver(prefix string, o object) {
	for _, key := range slices.Sorted(maps.Keys(o)) {
		e.unsupported = append(e.unsupported, prefix+key)
	}
}
