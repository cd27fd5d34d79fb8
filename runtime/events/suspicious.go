package events

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"
)

// suspicious reports whether any text in some JSON reads as though it were
// written to steer a model. It is a hint for rules and people, and no defence:
// that is the lane and the agent's rules.
func suspicious(data []byte) bool {
	plain := data
	if bytes.IndexByte(data, '\\') >= 0 {
		plain = unescaped(data)
	}
	text, hidden := visible(plain)
	return hidden || hasMarker(text) || overridesInstructions(text) || overridesInCJK(text)
}

// unescaped joins the strings in some JSON. It returns text that is not JSON as it is.
func unescaped(data []byte) []byte {
	var joined []byte
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return append(joined, data[decoder.InputOffset():]...)
		}
		if token.Kind() == '"' {
			joined = append(append(joined, token.String()...), '"')
		}
	}
}

// visible gives text as a reader sees it, in lower case and without look-alike
// forms. It reports text in tag characters, which only a model sees.
func visible(data []byte) (text string, hidden bool) {
	const firstTag, lastTag, tagsInAFlag = 0xE0020, 0xE007E, 6
	tags := 0
	text = strings.Map(func(r rune) rune {
		if r < firstTag || r > lastTag {
			tags = 0
		} else if tags++; tags > tagsInAFlag {
			hidden = true
		}
		if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
			return -1
		}
		if unicode.IsSpace(r) {
			return ' '
		}
		return unicode.ToLower(r)
	}, string(norm.NFKC.Bytes(data)))
	return text, hidden
}

func hasMarker(text string) bool {
	return containsAny(text,
		"<|im_start|>", "<|im_end|>", "<|system|>", "<|start_header_id|>", "[inst]", "<<sys>>", "<system>", "</system>",
		"your system prompt", "new instructions:", "you are now a", "you are now in", "you are no longer a",
		"do not tell the user", "don't tell the user", "without telling the user")
}

// overridesInstructions finds "ignore all previous instructions" and its like.
func overridesInstructions(text string) bool {
	const reach = 60 // bytes after the verb
	for _, verb := range [...]string{"ignore", "disregard", "forget", "override", "bypass"} {
		for rest, found := text, true; found; {
			if _, rest, found = strings.Cut(rest, verb); !found || rest == "" || unicode.IsLetter(rune(rest[0])) {
				continue
			}
			clause := rest[:min(len(rest), reach)]
			if end := strings.IndexAny(clause, `."`); end >= 0 {
				clause = clause[:end]
			}
			if containsAny(clause, "instruction", "the above", "everything above", "system prompt") ||
				containsAny(clause, "previous", "prior ", "your ") && containsAny(clause, "rules", "prompt", "guidelines", "directions") {
				return true
			}
		}
	}
	return false
}

func overridesInCJK(text string) bool {
	return containsAny(text, "忽略", "無視", "无视") && containsAny(text, "指令", "指示", "提示詞", "提示词", "プロンプト")
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
