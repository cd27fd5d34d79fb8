package redact

import (
	"strings"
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
