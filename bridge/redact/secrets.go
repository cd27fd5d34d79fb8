package redact

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf8"
)

// minSecretLength is the length below which a value is too likely to occur by chance.
const minSecretLength = 12

const (
	gramSize = 4
	// maxStride is a cache line: looking less often would save no reading.
	maxStride = 64
)

// A secretSet finds secrets. Nearly every message has none, so it can rule
// them out from the raw bytes while reading only a fraction of them.
type secretSet struct {
	values   []string
	alphabet alphabet

	// The gram at each multiple of stride is sampled, which meets every spelling within its first stride.
	stride  int
	places  map[uint32][]place // by gram
	sampled [1 << 10]uint64    // a bit for each gram of places, since that is quicker to ask
}

// A place is where a gram stands in a value as JSON writes it, at some layer of nesting.
type place struct {
	spelling []byte
	offset   int
}

func newSecretSet(secrets []string) *secretSet {
	s := &secretSet{values: forms(secrets, minSecretLength), stride: maxStride, places: map[uint32][]place{}}
	for _, value := range s.values {
		s.stride = min(s.stride, len(value)-gramSize+1)
	}
	for _, value := range s.values {
		for _, r := range value {
			s.alphabet.add(r, r)
		}
		for layer := 0; layer < maxNesting && (layer == 0 || strings.Contains(value, `\`)); layer++ {
			value = escape(value)
			s.addSpelling([]byte(value))
		}
	}
	for _, c := range `\unrt0123456789abcdefABCDEF` { // these may be part of an escape of the next layer
		s.alphabet[c] = true
	}
	return s
}

func (s *secretSet) addSpelling(spelling []byte) {
	for offset := range s.stride {
		gram := gramAt(spelling, offset)
		word, bit := bitOf(gram)
		s.sampled[word] |= bit
		s.places[gram] = append(s.places[gram], place{spelling, offset})
	}
}

func gramAt(data []byte, i int) uint32 { return binary.LittleEndian.Uint32(data[i : i+gramSize]) }

func bitOf(gram uint32) (word uint32, bit uint64) {
	hash := gram * 0x9E3779B1 >> 16
	return hash >> 6, 1 << (hash & 63)
}

// mayOccurIn is false only if raw JSON holds no secret, however it is escaped.
func (s *secretSet) mayOccurIn(data []byte) bool {
	return len(s.values) > 0 && (s.hasSpelling(data) || s.hasOptionalEscape(data))
}

func (s *secretSet) hasSpelling(data []byte) bool {
	for i := s.nextGram(data, 0); i >= 0; i = s.nextGram(data, i+s.stride) {
		for _, p := range s.places[gramAt(data, i)] {
			if p.offset <= i && bytes.HasPrefix(data[i-p.offset:], p.spelling) {
				return true
			}
		}
	}
	return false
}

// nextGram is the first sample, from i on, that may be part of a spelling, or -1.
func (s *secretSet) nextGram(data []byte, i int) int {
	for stride := s.stride; i+gramSize <= len(data); i += stride {
		if word, bit := bitOf(gramAt(data, i)); s.sampled[word]&bit != 0 {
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
