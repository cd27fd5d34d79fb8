package redact

import (
	"bytes"
	"encoding/binary"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// minSecretLength is the length below which a value is too likely to occur by chance.
const minSecretLength = 12

const gramSize = 4

// A secretSet finds secrets. Nearly every message has none, so it can rule
// them out from the raw bytes while reading only a fraction of them.
type secretSet struct {
	values   []string
	spelled  [][]byte // each value as JSON writes it, at each layer of nesting
	stride   int      // every spelling has a whole gram at a multiple of this
	grams    [1 << 10]uint64
	alphabet alphabet
}

func newSecretSet(secrets []string) *secretSet {
	s := &secretSet{values: forms(secrets, minSecretLength)}
	for _, value := range s.values {
		for _, r := range value {
			s.alphabet[min(r, utf8.RuneSelf)] = true
		}
		if s.stride == 0 || len(value)-gramSize+1 < s.stride {
			s.stride = len(value) - gramSize + 1
		}
		for layer := 0; layer < maxNesting && (layer == 0 || strings.Contains(value, `\`)); layer++ {
			value = escape(value)
			spelling := []byte(value)
			s.spelled = append(s.spelled, spelling)
			for i := range len(spelling) - gramSize + 1 {
				word, bit := gramAt(spelling, i)
				s.grams[word] |= bit
			}
		}
	}
	for _, c := range `\unrt0123456789abcdefABCDEF` { // these may be part of an escape of the next layer
		s.alphabet[c] = true
	}
	return s
}

// forms lists the secrets as a server may give them back: whole, without a
// scheme such as "Bearer", and as part of a URL.
func forms(secrets []string, minLength int) []string {
	var all []string
	for _, secret := range secrets {
		if utf8.RuneCountInString(secret) < minLength {
			continue
		}
		secret = strings.ToValidUTF8(secret, "\uFFFD")
		all = append(append(all, secret, strings.TrimSpace(secret)), inURLs(secret)...)
		if words := strings.Fields(secret); len(words) == 2 {
			all = append(all, words[1])
		}
	}
	all = slices.DeleteFunc(all, func(form string) bool { return len(form) < minLength })
	slices.Sort(all)
	return slices.Compact(all)
}

// inURLs lists how the common libraries encode a text. They differ in what they leave alone, and in case.
func inURLs(text string) []string {
	query := url.QueryEscape(text)
	if query == text {
		return nil
	}
	strict := strings.ReplaceAll(query, "+", "%20")
	javaScript := strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(strict)
	python := strings.ReplaceAll(strict, "%2F", "/")
	dotNet := strings.Split(query, "%")
	for i, rest := range dotNet[1:] {
		dotNet[i+1] = strings.ToLower(rest[:2]) + rest[2:]
	}
	return []string{query, strict, url.PathEscape(text), javaScript, python, strings.Join(dotNet, "%")}
}

func escape(text string) string {
	quoted := rawjson.Quote(text)
	return string(quoted[1 : len(quoted)-1])
}

func gramAt(data []byte, i int) (word uint32, bit uint64) {
	hash := binary.LittleEndian.Uint32(data[i:i+gramSize]) * 0x9E3779B1 >> 16
	return hash >> 6, 1 << (hash & 63)
}

// mayOccurIn is false only if raw JSON holds no secret, however it is escaped.
func (s *secretSet) mayOccurIn(data []byte) bool {
	return len(s.values) > 0 && (s.hasSpelling(data) || s.hasOptionalEscape(data))
}

func (s *secretSet) hasSpelling(data []byte) bool {
	for i := s.nextGram(data, 0); i >= 0; i = s.nextGram(data, i+s.stride) {
		for _, spelling := range s.spelled {
			// Only a spelling whose first sampled gram this is: it starts within the last stride.
			if bytes.Contains(data[max(0, i-s.stride):min(len(data), i+len(spelling))], spelling) {
				return true
			}
		}
	}
	return false
}

// nextGram is the first sample, from i on, that may be part of a spelling, or -1.
func (s *secretSet) nextGram(data []byte, i int) int {
	for stride := s.stride; i+gramSize <= len(data); i += stride {
		if word, bit := gramAt(data, i); s.grams[word]&bit != 0 {
			return i
		}
	}
	return -1
}

// hasOptionalEscape looks for a character of a secret written in a way that
// JSON allows and does not need. Without those, a text has one spelling.
func (s *secretSet) hasOptionalEscape(data []byte) bool {
	first := bytes.IndexByte(data, '\\')
	if first < 0 {
		return false
	}
	data = data[first:]
	if s.alphabet['/'] && indexPair(data, '\\', '/') >= 0 || s.alphabet[utf8.RuneSelf] && indexPair(data, '\\', 'u') >= 0 {
		return true
	}
	for { // what is left is ASCII as \u00XX
		i := indexPair(data[1:], 'u', '0')
		if i < 0 {
			return false
		}
		if r, ok := readUnit(data[i:]); ok && r < utf8.RuneSelf && s.alphabet[r] {
			return true
		}
		data = data[i+2:]
	}
}

func (s *secretSet) find(text string) (matches []match) {
	for _, value := range s.values {
		for offset := 0; ; {
			i := strings.Index(text[offset:], value)
			if i < 0 {
				break
			}
			matches = append(matches, match{offset + i, offset + i + len(value), secretCategory, value})
			offset += i + len(value)
		}
	}
	return matches
}

// ForLogs returns a replacer that takes secrets out of a line of a log. Nothing
// depends on such a line, so short secrets go too, and each line of a long one.
func ForLogs(secrets schema.SecretValues) *strings.Replacer {
	var pieces []string
	for _, secret := range secrets {
		pieces = append(pieces, escape(secret))
		pieces = slices.AppendSeq(pieces, strings.Lines(secret))
	}
	pieces = forms(pieces, gramSize)
	slices.SortFunc(pieces, func(a, b string) int { return len(b) - len(a) }) // the first that fits is taken
	pairs := make([]string, 0, 2*len(pieces))
	for _, piece := range pieces {
		pairs = append(pairs, piece, "[secret]")
	}
	return strings.NewReplacer(pairs...)
}
