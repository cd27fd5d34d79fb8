package redact

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// candidates narrows a text to the stretches worth a regular expression, which is far slower.
type candidates func(text string, yield func(start, end int))

const (
	numerals      = "0123456789"
	alphanumerics = numerals + "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

// An alphabet says which characters a match can have. Its last member stands for everything but ASCII.
type alphabet [utf8.RuneSelf + 1]bool

func alphabetOf(characters string) *alphabet {
	var a alphabet
	for _, c := range []byte(characters) {
		a[c] = true
	}
	return &a
}

func alphabetWithout(characters string) *alphabet {
	a := alphabetOf(characters)
	for c := range a {
		a[c] = !a[c]
	}
	return a
}

func (a *alphabet) has(c byte) bool { return a[min(c, utf8.RuneSelf)] }

// offerRun yields the run of the alphabet around text[at] if it is likely, and returns where it ends.
func (a *alphabet) offerRun(text string, at int, likely func(run string) bool, yield func(start, end int)) int {
	start, end := at, at
	for start > 0 && a.has(text[start-1]) {
		start--
	}
	for end < len(text) && a.has(text[end]) {
		end++
	}
	if likely(text[start:end]) {
		yield(max(0, start-1), min(len(text), end+1)) // with its neighbours, for \b
	}
	return end
}

// runsWith finds the likely runs that have the telltale, which is of the alphabet.
func (a *alphabet) runsWith(telltale byte, likely func(run string) bool) candidates {
	return func(text string, yield func(start, end int)) {
		for from := 0; ; {
			next := strings.IndexByte(text[from:], telltale)
			if next < 0 {
				return
			}
			from = a.offerRun(text, from+next, likely, yield)
		}
	}
}

// runsOf finds the likely runs of at least that length. It need only look at every so many characters.
func (a *alphabet) runsOf(length int, likely func(run string) bool) candidates {
	longAndLikely := func(run string) bool { return len(run) >= length && likely(run) }
	return func(text string, yield func(start, end int)) {
		for at := length - 1; at < len(text); at += length {
			if a.has(text[at]) {
				at = a.offerRun(text, at, longAndLikely, yield)
			}
		}
	}
}

func having(count int, character string) func(run string) bool {
	return func(run string) bool { return strings.Count(run, character) >= count }
}

// candidatesFor narrows by what any match of a declared pattern must be made of, and its least length.
func candidatesFor(pattern *regexp.Regexp) candidates {
	tree, err := syntax.Parse(pattern.String(), syntax.Perl)
	if prefix, _ := pattern.LiteralPrefix(); err != nil || prefix != "" { // which the search skips to by itself
		return nil
	}
	var a alphabet
	if length := a.learn(tree.Simplify()); length > 0 {
		return a.runsOf(length, func(string) bool { return true })
	}
	return nil
}

// learn adds the characters that an expression can match, and returns how few of them it does.
func (a *alphabet) learn(expression *syntax.Regexp) (length int) {
	lengths := make([]int, len(expression.Sub))
	for i, part := range expression.Sub {
		lengths[i] = a.learn(part)
		length += lengths[i]
	}
	switch runes := expression.Rune; expression.Op {
	case syntax.OpLiteral:
		for _, r := range runes {
			a.add(r, r)
			for other := unicode.SimpleFold(r); other != r && expression.Flags&syntax.FoldCase != 0; other = unicode.SimpleFold(other) {
				a.add(other, other)
			}
		}
		return len(runes)
	case syntax.OpCharClass:
		for bounds := range slices.Chunk(runes, 2) {
			a.add(bounds[0], bounds[1])
		}
		return 1
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		a.add(0, unicode.MaxRune)
		return 1
	case syntax.OpAlternate:
		return slices.Min(lengths)
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return length
	default:
		return 0
	}
}

func (a *alphabet) add(from, to rune) {
	for r := min(from, utf8.RuneSelf); r <= min(to, utf8.RuneSelf); r++ {
		a[r] = true
	}
}
