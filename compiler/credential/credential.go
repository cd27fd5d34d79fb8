// Package credential finds credentials in the settings of a server, by the name
// that they are given under and by their shape. In doubt, it finds one.
package credential

import (
	"regexp"
	"strings"

	"duduclaw.dev/duduclaw/compiler/load"
)

// A Finder holds the patterns. Make one for a whole job.
type Finder struct {
	// Of names.
	camel, secretName, harmlessName, longFlag *regexp.Regexp
	// Of whole values.
	harmlessValue, path, setting *regexp.Regexp
	// Of what is within a value.
	userinfo, scheme, assignment, quoted, word, token, run *regexp.Regexp
}

// NewFinder compiles the patterns.
func NewFinder() *Finder {
	return &Finder{
		camel: regexp.MustCompile(`([a-z0-9])([A-Z])|[^A-Za-z0-9]+`),
		secretName: regexp.MustCompile(`(token|secret|passw(or)?d|passphrase|passcode|pwd|credential|cookie|authorization|mnemonic|seed_phrase|access_code` +
			`|(db|ssh|sql|pg|user|admin)pass|(api|app|access|auth|private|secret|license)key)s?(_|$)` +
			`|(^|_)(keys?|pass|pw|pat|pin|psk|t?otp|salt|auth|bearer|jwt|creds?|dsn|sig|signature|session|webhook|license)(_|$)`),
		harmlessName: regexp.MustCompile(`_(file|path|dir|mode|type|method|url|uri|endpoint|host|port|name|user|username|env|var|limit|timeout|ttl|enabled|scopes?)$` +
			`|(^|_)(max|no|use|disable|enable)_`),
		longFlag:      regexp.MustCompile(`^-p(ort|ath|ro(file|ject|xy|tocol|vider)|re(fix|set|tty)|age|id|oll|ool|lugin|rint|ublic|ython|assword)s?($|[-_= ])`),
		harmlessValue: regexp.MustCompile(`^(?i:true|false|yes|no|on|off|none|null|oauth2?|\d{1,3}|[\s"'\\{}\[\]]*((bearer|basic|token) )?)$`),
		setting: regexp.MustCompile(`^(?i:\d{1,5}([:.]\d{1,5})*(000|ms|s|m|h)?|stdio|sse|https?|streamable[-_]?http|localhost(:\d+)?|\.{1,2}|python[\d.]*` +
			`|all|default|local|user|project|dev|development|staging|prod|production)$` +
			`|^@[\w-]+/|^\w+://|[@:](latest|v?\d+\.[\d.]+)$|\.(jsonc?|ya?ml|toml|[cm]?js|ts|py|sh|pem|db|sqlite)$`),
		path:       regexp.MustCompile(`^(~|\.{1,2}|[A-Za-z]:)[/\\]|^/[a-zA-Z][a-z._-]*(/|$)|^\\\\`),
		userinfo:   regexp.MustCompile(`://[^/\s:@]*:([^\s]+)@|https?://([^/\s:@?]+)@|^\w+[:/]([^\s/]+)@(?:tcp\(|//|[\w.-]+:\d|[\w.-]+/)`),
		scheme:     regexp.MustCompile(`(?:^|[:="']\s*)(?i:bearer|basic|token) +([^\s"']+)`),
		assignment: regexp.MustCompile(`^(?:--?([\w-]+) +|([\w.-]+)\\?["']?\s*[=:]\s*)`),
		word:       regexp.MustCompile(`[\w+=-]{8,}`),
		token: regexp.MustCompile(`^(?:(?:sk|pk|rk|gh[pousr]|github_pat|glpat|xox[a-z]|xapp|hf|ntn|lin_api|pplx|tvly|figd|sbp|secret)[-_].*[A-Z0-9]` +
			`|AKIA|AIza|eyJ|.+==$|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})|(?:^|[-_])[A-Z]{4,}-.*[a-z0-9]`),
		quoted: regexp.MustCompile(`^(?:"(?i:bearer |basic |token )?((?:[^"\\]|\\.)*)"|'([^']*)'|\\"([^"\\]*)\\")(?:$|[\s;,}])`),
		run:    regexp.MustCompile(`[A-Za-z0-9]{16,}`),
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
	switch {
	case f.IsName(name) && (!f.isHarmless(value) || isPassword(name, value) || f.looksRandom(value)): // a random key may start with a slash
		return Span{0, len(value)}
	case f.isHarmless(value):
		return Span{}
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

// isHarmless reports whether a value is a switch, a small number, or a path that is no command line.
func (f *Finder) isHarmless(value string) bool {
	return f.harmlessValue.MatchString(value) || f.path.MatchString(value) && !strings.ContainsAny(value, "=?") && !strings.Contains(value, " -")
}

// isPassword reports whether a value was chosen by a person, and so may look like anything but a switch.
func isPassword(name, value string) bool {
	return strings.HasSuffix(strings.ToLower(name), "password") && value != "true" && value != "false"
}

// matchedGroup gives the one group that took part in a match.
func matchedGroup(match []int) (start, end int) {
	for match = match[2:]; match[0] < 0; {
		match = match[2:]
	}
	return match[0], match[1]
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
		if found := f.credentialAt(value, i); found.Found() {
			span.cover(found.Start, found.End)
			i = found.End - 1
		}
	}
}

// credentialAt finds the credential that is given to the name or flag at text[at:].
func (f *Finder) credentialAt(text string, at int) Span {
	flag, from := "-p", at
	switch match := f.assignment.FindStringSubmatch(text[at:min(at+128, len(text))]); {
	case match != nil && f.IsName(match[1]+match[2]):
		start, end := f.assignedAt(text, at, at+len(match[0]))
		if assigned := text[start:end]; f.harmlessValue.MatchString(assigned) || f.path.MatchString(assigned) || strings.HasPrefix(assigned, "//") {
			return Span{}
		}
		return Span{start, end}
	case match != nil && isVague(strings.TrimRight(match[0], " =")) && !strings.HasPrefix(text[at+len(match[0]):], "-"):
		flag, from = strings.TrimRight(match[0], " ="), at+len(match[0])
	case at == 0 || text[at-1] != ' ' || !f.hasAttachedValue(text[at:min(at+128, len(text))]):
		return Span{}
	}
	start, end := f.wordAt(text, from)
	found := f.afterVagueFlag(flag, text[start:end])
	return Span{start + found.Start, start + found.End}
}

// wordAt bounds the word of a command line that starts at text[from:], without its quotes.
func (f *Finder) wordAt(text string, from int) (start, end int) {
	if start, end = f.assignedAt(text, 0, from); start == from {
		word, _, _ := strings.Cut(text[from:], " ")
		end = from + len(word)
	}
	return start, end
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
