// Package credential finds credentials in the settings of a server, by the name
// that they are given under and by their shape. In doubt, it finds one.
package credential

import (
	"regexp"
	"strings"
	"unicode"

	"duduclaw.dev/duduclaw/compiler/load"
)

// A Finder holds the patterns. Make one for a whole job.
type Finder struct {
	camel, secretName, harmlessName, harmlessValue, path *regexp.Regexp
	userinfo, scheme, assignment, word, token, run       *regexp.Regexp
	quoted, versioned                                    *regexp.Regexp
}

// NewFinder compiles the patterns.
func NewFinder() *Finder {
	return &Finder{
		camel:         regexp.MustCompile(`([a-z0-9])([A-Z])|[^A-Za-z0-9]+`),
		secretName:    regexp.MustCompile(`(token|secret|passw(or)?d|passphrase|credential|apikey|cookie|authorization)s?(_|$)|(^|_)(keys?|pass|pwd?|pat|auth|bearer|jwt|creds?|dsn|sig|signature|session|webhook|license)(_|$)`),
		harmlessName:  regexp.MustCompile(`_(file|path|dir|mode|type|method|url|uri|endpoint|host|port|name|user|username|env|var|limit|timeout|ttl|enabled|scopes?)$|(^|_)(max|no|use|disable|enable)_`),
		harmlessValue: regexp.MustCompile(`^(?i:true|false|yes|no|on|off|none|null|oauth2?|\d{1,3}|\W*((bearer|basic|token) )?)$`),
		path:          regexp.MustCompile(`^(~|\.{1,2}|[A-Za-z]:)[/\\]|^/[a-zA-Z][a-z._-]*(/|$)|^\\\\`),
		userinfo:      regexp.MustCompile(`://[^/\s:@]*:([^\s]+)@|https?://([^/\s:@?]+)@|^\w+[:/]([^\s/]+)@(?:tcp\(|//|[\w.-]+:\d)`),
		scheme:        regexp.MustCompile(`(?:^|[:="']\s*)(?i:bearer|basic|token) +([^\s"']+)`),
		assignment:    regexp.MustCompile(`^(?:--?([\w-]+) +|([\w.-]+)\\?["']?\s*[=:]\s*)`),
		word:          regexp.MustCompile(`[\w+=-]{8,}`),
		token: regexp.MustCompile(`^(?:(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|hf|ntn|lin_api|pplx|tvly|figd|sbp|secret)[-_].*[A-Z0-9]` +
			`|AKIA|AIza|eyJ|.+==$|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|(?:^|[-_])[A-Z]{4,}-.*[a-z0-9]`),
		quoted:    regexp.MustCompile(`^(?:"(?i:bearer |basic |token )?((?:[^"\\]|\\.)*)"|'([^']*)'|\\"([^"\\]*)\\")(?:$|[\s;,}])`),
		versioned: regexp.MustCompile(`^@|[@:](?:latest|v?\d[\d.]*)$|/|^python`),
		run:       regexp.MustCompile(`[A-Za-z0-9]{16,}`),
	}
}

// IsName reports whether a variable, header, flag or parameter of that name holds a credential.
func (f *Finder) IsName(name string) bool {
	words := strings.ToLower(f.camel.ReplaceAllString(name, "${1}_${2}"))
	return f.secretName.MatchString(words) && !f.harmlessName.MatchString(words)
}

// A Span is the part text[Start:End] of some text. The zero Span is none.
type Span struct{ Start, End int }

// Found reports whether s holds anything.
func (s Span) Found() bool { return s.End > s.Start }

func (s *Span) cover(start, end int) {
	if !s.Found() {
		*s = Span{start, end}
	}
	*s = Span{min(s.Start, start), max(s.End, end)}
}

// Find returns the span that covers every credential in a value. The name is the
// one that the value is given under, or empty.
func (f *Finder) Find(name, value string) (span Span) {
	if f.harmlessValue.MatchString(value) || f.path.MatchString(value) && !strings.ContainsAny(value, "=?") {
		return Span{}
	}
	if f.IsName(name) {
		return Span{0, len(value)}
	}
	span = f.afterVagueFlag(name, value)
	for _, pattern := range []*regexp.Regexp{f.userinfo, f.scheme} {
		for _, match := range pattern.FindAllStringSubmatchIndex(value, -1) {
			span.cover(matchedGroup(match))
		}
	}
	f.findAssigned(value, &span)
	f.findTokens(value, &span)
	if !span.Found() && load.IsCredential(name, value) {
		return Span{0, len(value)}
	}
	return span
}

// matchedGroup gives the one group that took part in a match.
func matchedGroup(match []int) (start, end int) {
	for match = match[2:]; match[0] < 0; {
		match = match[2:]
	}
	return match[0], match[1]
}

// afterVagueFlag judges the value of a flag that some programs take a password or
// token under, and others a port, package or transport.
func (f *Finder) afterVagueFlag(flag, value string) Span {
	start := 0
	switch flag {
	case "-p", "-P", "-t", "-k":
	case "-u", "--user":
		if start = strings.IndexByte(value, ':') + 1; start == 0 {
			return Span{}
		}
	default:
		return Span{}
	}
	if rest := value[start:]; strings.ContainsFunc(rest, unicode.IsLetter) && strings.ContainsAny(rest, "0123456789!#$%&*+@") && !f.versioned.MatchString(rest) {
		return Span{start, len(value)}
	}
	return Span{}
}

// assignedAt bounds the value at text[from:] of the name at text[name:]. It ends early
// only where that is certain: in quotes or in a query. A span that is exact is the
// text that gets redacted, and leaves the rest to be reviewed.
func (f *Finder) assignedAt(text string, name, from int) (start, end int) {
	if match := f.quoted.FindStringSubmatchIndex(text[from:]); match != nil {
		start, end = matchedGroup(match)
		return from + start, from + end
	}
	if name > 0 && (text[name-1] == '?' || text[name-1] == '&') {
		parameter, _, _ := strings.Cut(text[from:], "&")
		return from, from + len(parameter)
	}
	return from, len(text)
}

// findAssigned covers the values of name=value, "name": "value" and --name value.
func (f *Finder) findAssigned(value string, span *Span) {
	for i := 0; i < len(value); i++ {
		if i > 0 && !strings.ContainsRune(" \t\n?&;:,{\"'=#", rune(value[i-1])) {
			continue
		}
		match := f.assignment.FindStringSubmatch(value[i:min(i+128, len(value))])
		if match == nil || !f.IsName(match[1]+match[2]) {
			continue
		}
		start, end := f.assignedAt(value, i, i+len(match[0]))
		if assigned := value[start:end]; !f.harmlessValue.MatchString(assigned) && !f.path.MatchString(assigned) && !strings.HasPrefix(assigned, "//") {
			span.cover(start, end)
			i = end - 1
		}
	}
}

// findTokens covers the words that have a vendor's prefix or look random.
func (f *Finder) findTokens(value string, span *Span) {
	for _, at := range f.word.FindAllStringIndex(value, -1) {
		start, end := at[0], at[1]
		if equals := strings.IndexByte(strings.TrimRight(value[start:end], "="), '='); equals >= 0 {
			start += equals + 1
		}
		word := value[start:end]
		if strings.HasSuffix(value[:start], "sha256:") || !f.token.MatchString(word) && !f.looksRandom(word) {
			continue
		}
		if !strings.ContainsAny(value, ":= ") { // dots and slashes are part of such a token
			start, end = 0, len(value)
		}
		span.cover(start, end)
	}
}

func (f *Finder) looksRandom(word string) bool {
	for _, run := range f.run.FindAllString(word, -1) {
		changes := 0
		for i := 1; i < len(run); i++ {
			if class(run[i]) != class(run[i-1]) {
				changes++
			}
		}
		if changes >= 8 || changes >= 3 && strings.ContainsAny(run, "0123456789") {
			return true
		}
	}
	return false
}

// class tells digits, capitals and small letters apart.
func class(alphanumeric byte) byte { return alphanumeric >> 5 }
