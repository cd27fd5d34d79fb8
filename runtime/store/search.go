package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"duduclaw.dev/duduclaw/schema/text"
)

// The index is a plain table, because neither database's own full-text search
// splits Chinese or Japanese, and both must give the same answers.
const (
	maxTermBytes  = 64
	maxQueryTerms = 100
	minPrefix     = 3 // a word of a query with this many characters also finds longer ones
)

// terms splits text into words, and scripts without spaces into pairs of
// characters. A document also has those characters singly, for a query of one.
func terms(source string, document bool) []string {
	var found []string
	for rest := cases.Fold().String(norm.NFKC.String(source)); rest != ""; {
		first, _ := utf8.DecodeRuneInString(rest)
		class := classOf(first)
		end := strings.IndexFunc(rest, func(r rune) bool { return classOf(r) != class })
		if end < 0 {
			end = len(rest)
		}
		run := rest[:end]
		switch rest = rest[end:]; class {
		case spaced:
			found = append(found, text.Clip(run, maxTermBytes))
		case unspaced:
			characters := []rune(run)
			for i := range characters {
				if document || len(characters) == 1 {
					found = append(found, string(characters[i]))
				}
				if i > 0 {
					found = append(found, string(characters[i-1:i+1]))
				}
			}
		}
	}
	if !document {
		found = found[:min(len(found), maxQueryTerms)]
	}
	slices.Sort(found)
	return slices.Compact(found)
}

type characterClass int

const (
	separator characterClass = iota
	spaced
	unspaced
)

func classOf(r rune) characterClass {
	switch {
	case r > unicode.MaxLatin1 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)):
		return unspaced
	case unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r):
		return spaced
	default:
		return separator
	}
}

func (tx *Tx) index(ctx context.Context, scope, document string, terms []string) error {
	for batch := range slices.Chunk(terms, 100) {
		args, rows := []any{scope, document}, make([]string, len(batch))
		for i, term := range batch {
			args = append(args, term)
			rows[i] = fmt.Sprintf("($1, $%d, $2)", len(args))
		}
		if _, err := tx.exec(ctx, `INSERT INTO search_terms VALUES `+strings.Join(rows, ",")+` ON CONFLICT DO NOTHING`, args...); err != nil {
			return err
		}
	}
	return nil
}

// matches returns a WITH clause for the table matches (document, score), and
// its arguments, of which the first is scope. Each term of the query that a
// document has adds to its score, and a rare term adds more.
func matches(scope, query string) (clause string, args []any) {
	args = []any{scope, "", ""} // a row that finds nothing, as VALUES needs one
	rows := []string{"($2, $3)"}
	for _, term := range terms(query, false) {
		last := term
		if utf8.RuneCountInString(term) >= minPrefix {
			last += string(unicode.MaxRune)
		}
		rows = append(rows, "("+placeholders(len(args)+1, 2)+")")
		args = append(args, term, last)
	}
	return `WITH wanted (low, high) AS (VALUES ` + strings.Join(rows, ",") + `),
		hits AS (SELECT document, count(*) OVER (PARTITION BY low) AS documents FROM wanted CROSS JOIN search_terms
			WHERE scope = $1 AND term BETWEEN low AND high GROUP BY low, document),
		matches AS (SELECT document, sum(1 / (1 + ln(documents))) AS score FROM hits GROUP BY document) `, args
}
