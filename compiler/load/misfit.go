package load

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

const exampleRules = `{no_deleting: {effect: "delete", verdict: "block"}}`

// explainMisfit says why a value does not fit. Only a wrong choice is quoted:
// other text may be a credential in the wrong place.
func explainMisfit(path Path, value []byte, s *shape) string {
	found, choices := kindOf(value), s.choices()
	word, _ := rawjson.Text(value)
	switch {
	case found == textKind && suggest(word, choices) != "":
		return fmt.Sprintf("%s is not known here; use %q", value, suggest(word, choices))
	case found == listKind && s.key != nil:
		return fmt.Sprintf("write a struct keyed by name, %s: %s, and not a list: CUE merges lists by position, which can change an entry without a word",
			path[len(path)-1], s.example())
	case s.name == "#Secret":
		return `a config never holds a secret's value; write {} here and run "duduclaw secret set", or name a source, as in {env: "NAME"}`
	case s.name == "#Rule":
		return fmt.Sprintf("this must be a struct, not %s; each rule needs a name, as in %s", found, exampleRules)
	case s.name == "#Grant":
		return fmt.Sprintf("this must be a struct, not %s; write {} to grant the server, or leave it out", found)
	case found != structKind && len(s.fields) > 0:
		return fmt.Sprintf("this must be a struct, not %s; its fields are %s", found, joinWords(s.fieldNames(), "and"))
	case found == s.kind || found == textKind && len(choices) > 0:
		return "this must be " + s.describe()
	default:
		return fmt.Sprintf("this must be %s, not %s", s.describe(), found)
	}
}

func explainMissing(f field) string {
	return fmt.Sprintf("the field %q is missing; it must be %s", f.name, f.shape.describe())
}

func explainUnknown(path Path, s *shape) string {
	name, names := path[len(path)-1], s.fieldNames()
	switch closest := suggest(name, names); {
	case s.name == "#Grant" && slices.Contains([]string{"url", "command", "args", "preset", "effects"}, name):
		return fmt.Sprintf("a grant cannot change what a server is; set %s under servers.%s, and grant it with {}", name, path[len(path)-2])
	case closest != "":
		return fmt.Sprintf("unknown field; did you mean %q?", closest)
	case len(names) == 0:
		return "unknown field; write {} here"
	default:
		return fmt.Sprintf("unknown field; use %s, or if it is a helper, name it _%s", joinWords(names, "or"), name)
	}
}

// suggest returns the candidate that word is a misspelling of, or another tool's word for.
func suggest(word string, candidates []string) string {
	synonyms := map[string]string{
		"deny": "block", "denied": "block", "forbid": "block", "reject": "block", "refuse": "block",
		"permit": "allow", "accept": "allow", "confirm": "ask", "prompt": "ask", "approval": "ask",
		"write": "modify", "update": "modify", "create": "modify", "remove": "delete", "destructive": "delete", "buy": "purchase",
		"==": "eq", "=": "eq", "equals": "eq", "!=": "neq", "ne": "neq", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte", "=~": "matches", "regex": "matches",
		"rules": "action_rules", "mcpservers": "servers", "mcp_servers": "servers", "environment": "env", "arguments": "args", "args": "arguments",
		"type": "transport", "streamable-http": "http", "action": "verdict", "token": "bearer", "claude-code": "claude", "gemini-cli": "gemini",
	}
	if synonym := synonyms[strings.ToLower(word)]; synonym != "" && slices.Contains(candidates, synonym) {
		return synonym
	}
	return text.Closest(word, candidates)
}

func (s *shape) fieldNames() (names []string) {
	for _, f := range s.fields {
		names = append(names, f.name)
	}
	return names
}

// choices lists the constant texts that s admits.
func (s *shape) choices() (choices []string) {
	if choice, err := strconv.Unquote(s.literal); err == nil {
		return []string{choice}
	}
	for _, option := range s.options {
		choices = append(choices, option.choices()...)
	}
	return choices
}

// describe says what fits s, to follow "must be".
func (s *shape) describe() string { return joinWords(s.alternatives(nil), "or") }

func (s *shape) alternatives(words []string) []string {
	word := string(s.kind)
	switch {
	case s.want != "":
		word = s.want
	case s.options != nil:
		for _, option := range s.options {
			words = option.alternatives(words)
		}
		return words
	case s.literal != "" && s.kind != boolKind:
		word = s.literal
	case s.ref != "":
		word = "a name under " + s.ref
	case s.name == "#SecretReference":
		word = `{secret: "NAME"}`
	case s.whole:
		word = strings.Join(append([]string{"a whole number"}, s.bounds...), " ")
	case len(s.bounds) > 0:
		word += " " + strings.Join(s.bounds, " ")
	}
	if slices.Contains(words, word) {
		return words
	}
	return append(words, word)
}

// example shows a struct keyed by name.
func (s *shape) example() string {
	switch {
	case s.element.name == "#Rule":
		return exampleRules
	case s.key.ref != "":
		return "{NAME: {}}"
	default:
		return "{NAME: …}"
	}
}

// joinWords gives "a, b or c".
func joinWords(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
