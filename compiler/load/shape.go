package load

// A kind is a type of JSON value.
type kind string

const (
	anyKind    kind = "any value"
	textKind   kind = "text"
	numberKind kind = "a number"
	boolKind   kind = "true or false"
	nullKind   kind = "null"
	listKind   kind = "a list"
	structKind kind = "a struct"
)

// A shape is what one expression of the schema admits. The schema keeps to the
// part of CUE that a schemaReader understands; anything else fails every load.
type shape struct {
	name, doc string // of a definition
	kind      kind
	options   []*shape // a disjunction, in which at most one is a struct and one a list
	fallback  string   // its default, in CUE; the Go types apply it

	literal string              // a constant, in CUE
	bounds  []string            // in CUE
	tests   []func(string) bool // the bounds, over text or a number's digits
	whole   bool                // an int

	element  *shape // of a list, or of a struct keyed by name
	nonEmpty bool   // a list
	key      *shape
	fields   []field
	open     bool // {...}

	want   string // @want: the words for a value that fits
	ref    string // @ref: the top-level struct in which the value must be a key
	isPath bool   // @path: made absolute
}

type field struct {
	name, doc string
	required  bool
	shape     *shape
}

func kindOf(value []byte) kind {
	switch value[0] {
	case '"':
		return textKind
	case '{':
		return structKind
	case '[':
		return listKind
	case 't', 'f':
		return boolKind
	case 'n':
		return nullKind
	default:
		return numberKind
	}
}
