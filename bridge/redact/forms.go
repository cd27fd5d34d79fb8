package redact

import (
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// forms lists the secrets as a server may give them back: whole, without a
// scheme such as "Bearer", as part of a URL, and in base64.
func forms(secrets []string, minLength int) []string {
	var all []string
	for _, secret := range secrets {
		if utf8.RuneCountInString(secret) < minLength {
			continue
		}
		all = append(all, inBase64(strings.TrimSpace(secret))...)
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

// inBase64 lists how a text reads within longer base64, as in a Basic header or a resource's
// blob. That depends on its offset, and the characters at its ends on its neighbours too.
func inBase64(text string) (spellings []string) {
	if len(text) < minSecretLength {
		return nil
	}
	for offset := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			encoded := encoding.EncodeToString(append(make([]byte, offset), text...))
			spellings = append(spellings, encoded[(8*offset+5)/6:8*(offset+len(text))/6])
		}
	}
	return spellings
}

func escape(text string) string {
	quoted := rawjson.Quote(text)
	return string(quoted[1 : len(quoted)-1])
}

// ForLogs returns a replacer that takes secrets, and any more, out of a line of a log.
// Nothing depends on such a line, so short secrets go too, and each line of a long one.
func ForLogs(secrets schema.SecretValues, more ...string) *strings.Replacer {
	var pieces []string
	for _, secret := range slices.AppendSeq(slices.Clone(more), maps.Values(secrets)) {
		pieces = append(pieces, escape(secret))
		pieces = slices.AppendSeq(pieces, strings.Lines(secret))
	}
	const shortest = 4
	pieces = forms(pieces, shortest)
	slices.SortFunc(pieces, func(a, b string) int { return len(b) - len(a) }) // the first that fits is taken
	pairs := make([]string, 0, 2*len(pieces))
	for _, piece := range pieces {
		pairs = append(pairs, piece, "[secret]")
	}
	return strings.NewReplacer(pairs...)
}
