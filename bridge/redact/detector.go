package redact

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
)

// A detector finds one declared kind of text.
type detector struct {
	category   string
	pattern    *regexp.Regexp
	candidates candidates
	// accept yields the parts of a match that are real.
	accept func(found string, yield func(start, end int))
}

func compileDetectors(declared schema.Redaction) ([]detector, error) {
	var detectors []detector
	for _, name := range slices.Sorted(maps.Keys(declared.Profiles)) {
		profile := profileDetectors(name)
		if profile == nil {
			return nil, fmt.Errorf("unknown redaction profile %q", name)
		}
		detectors = append(detectors, profile...)
	}
	for _, name := range slices.Sorted(maps.Keys(declared.Patterns)) {
		pattern, err := regexp.Compile(declared.Patterns[name])
		if err != nil {
			return nil, fmt.Errorf("redaction pattern %s: %w", name, err)
		}
		detectors = append(detectors, detector{categoryOf(name), pattern, candidatesFor(pattern), nil})
	}
	for _, name := range slices.Sorted(maps.Keys(declared.Keywords)) {
		pattern := regexp.MustCompile("(?i)" + regexp.QuoteMeta(declared.Keywords[name]))
		detectors = append(detectors, detector{categoryOf(name), pattern, candidatesFor(pattern), nil})
	}
	return detectors, nil
}

func categoryOf(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

func profileDetectors(name string) []detector {
	switch name {
	case schema.ProfileEmail:
		// Only Latin letters: a script without spaces would take its whole sentence along.
		const letter = `\w\p{Latin}\p{Mn}`
		address := func(at string) *regexp.Regexp {
			return regexp.MustCompile(`[` + letter + `][` + letter + `.%+'-]*` + at + `(?:[` + letter + `-]+\.)+[A-Za-z]{2,}`)
		}
		characters := alphabetOf(alphanumerics + "_.%+'-@\x80")
		return []detector{
			{"EMAIL", address("@"), characters.runsWith('@', having(1, ".")), nil},
			{"EMAIL", address("%40"), characters.runsWith('%', having(1, "%40")), nil}, // in a link
		}
	case schema.ProfileIP:
		v4 := regexp.MustCompile(`\b\d{1,3}(?:\.\d{1,3}){3,}\b`)
		v6 := regexp.MustCompile(`(?i)(?:\b[0-9a-f]{1,4}|\B)(?::[0-9a-f]{0,4}){1,7}:[0-9a-f]{1,4}\b`)
		return []detector{
			{"IP", v4, alphabetOf(numerals+".").runsWith('.', having(3, ".")), wholeAddress},
			{"IP", v6, alphabetOf(alphanumerics+":").runsWith(':', mayBeIPv6), wholeAddress},
		}
	case schema.ProfileCard:
		const fraction = `\d+\.\d{13,}` // matched only to be passed over: one float in twenty ends like a card
		number := regexp.MustCompile(`\b(?:` + fraction + `|\d{3,}(?:[ -]\d{3,})*)\b`)
		return []detector{{"CARD", number, alphabetOf(numerals+" -.").runsOf(13, mayBeCard), cardNumbers}}
	case schema.ProfileCredentials:
		key := regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)`)
		token := regexp.MustCompile(`\b(?:eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}|AGE-SECRET-KEY-[A-Z0-9-]{50,}|` +
			`(?:gh[pousr]|github_pat|[sr]k_live|[sr]k_test|npm|hf|whsec)_\w{20,}|(?:sk|glpat|xox[abeprs])-[\w-]{20,})`)
		return []detector{
			{"CREDENTIAL", key, nil, nil},
			{"CREDENTIAL", token, alphabetOf(alphanumerics+"_.-").runsOf(20, mayBeToken), nil},
			{"CREDENTIAL", regexp.MustCompile(`://[^\s/:@"]*:[^\s/@"]+@`), alphabetWithout("\t\n\f\r \"").runsWith('@', having(1, "://")), nil},
			{"CREDENTIAL", regexp.MustCompile(`Bearer [\w.~+/-]{16,}=*`), nil, nil},
		}
	default:
		return nil
	}
}

func mayBeIPv6(run string) bool { return strings.Contains(run, "::") || strings.Count(run, ":") >= 7 }

func mayBeCard(run string) bool {
	return len(run)-strings.Count(run, " ")-strings.Count(run, "-")-strings.Count(run, ".") >= 13
}

func mayBeToken(run string) bool {
	return strings.ContainsAny(run, "_-.") || strings.HasPrefix(run, "A") // only those let a word start within a run
}

func (d detector) appendMatches(matches []match, text string) []match {
	search := func(from, to int) {
		for _, found := range d.pattern.FindAllStringIndex(text[from:to], -1) {
			at, whole := from+found[0], text[from+found[0]:from+found[1]]
			add := func(start, end int) {
				matches = append(matches, match{at + start, at + end, d.category, whole[start:end]})
			}
			if d.accept != nil {
				d.accept(whole, add)
			} else if whole != "" {
				add(0, len(whole))
			}
		}
	}
	if d.candidates == nil {
		search(0, len(text))
	} else {
		d.candidates(text, search)
	}
	return matches
}

func wholeAddress(found string, yield func(start, end int)) {
	if _, err := netip.ParseAddr(found); err == nil && strings.ContainsAny(found, "0123456789") {
		yield(0, len(found))
	}
}

// cardNumbers tries every few groups of digits, as a year or a security code may stand right beside a card's.
func cardNumbers(groups string, yield func(start, end int)) {
	const shortest, longest = 13, len("0000 0000 0000 0000 000")
	if whole, _, isFraction := strings.Cut(groups, "."); isFraction {
		groups = whole
	}
	endsGroup := func(i int) bool { return i < 0 || i == len(groups) || groups[i] < '0' }
	for start := range len(groups) - shortest + 1 {
		if !endsGroup(start-1) || groups[start] < '2' || groups[start] > '6' {
			continue
		}
		for end := start + shortest; end <= min(start+longest, len(groups)); end++ {
			if endsGroup(end) && isCardNumber(groups[start:end]) {
				yield(start, end)
			}
		}
	}
}

// isCardNumber accepts 13 to 19 digits that pass the Luhn check, in one group or with four in the first.
func isCardNumber(found string) bool {
	sum, digits := 0, 0
	for i := len(found) - 1; i >= 0; i-- {
		if found[i] < '0' {
			continue
		}
		digit := int(found[i]-'0') << (digits % 2)
		sum, digits = sum+digit/10+digit%10, digits+1
	}
	return digits >= 13 && digits <= 19 && sum%10 == 0 && (digits == len(found) || found[4] < '0')
}
