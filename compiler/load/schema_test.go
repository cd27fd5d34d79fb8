package load

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema"
)

// The loader reads the schema itself, so CUE is asked for a second opinion.
func TestTheShapeAdmitsWhatCUEDoes(t *testing.T) {
	t.Parallel()
	root, err := readSchema()
	if err != nil {
		t.Fatal(err)
	}
	ctx := cuecontext.New()
	compiled := ctx.CompileString(SchemaSource())
	if err := compiled.Validate(); err != nil {
		t.Fatal(err)
	}
	values := []string{`""`, `"a"`, `"a__b"`, `"A b"`, `"5m"`, `"block"`, `"x{}"`, `-1`, `0`, `1`, `1.5`, `1000000`, `true`, `null`, `[]`, `["a"]`, `[1]`, `{}`, `{"a":{}}`, `{"a":"b"}`, `{"secret":"a"}`}
	for _, definition := range definitionsUnder(root, nil) {
		for _, f := range definition.fields {
			inCUE := compiled.LookupPath(cue.MakePath(cue.Def(definition.name), cue.Str(f.name).Optional()))
			for _, value := range values {
				c := conformer{checker: new(checker), path: at("", f.name)}
				c.conform([]byte(value), f.shape)
				fits := !slices.ContainsFunc(c.found, func(d Diagnostic) bool { return !strings.HasPrefix(d.Message, "there is no ") })
				if err := inCUE.Unify(ctx.CompileString(value)).Validate(cue.Concrete(true)); fits != (err == nil) {
					t.Errorf("%s.%s: %s: the loader says %v, and CUE %v", definition.name, f.name, value, c.found, err)
				}
			}
		}
	}
}

func definitionsUnder(s *shape, found []*shape) []*shape {
	if s == nil || slices.Contains(found, s) {
		return found
	}
	if s.name != "" {
		found = append(found, s)
	}
	for _, f := range s.fields {
		found = definitionsUnder(f.shape, found)
	}
	for _, inner := range append([]*shape{s.element}, s.options...) {
		found = definitionsUnder(inner, found)
	}
	return found
}

func TestEveryFieldOfTheSchemaHasAGoField(t *testing.T) {
	t.Parallel()
	root, err := readSchema()
	if err != nil {
		t.Fatal(err)
	}
	seen := map[*shape]bool{}
	var compare func(s *shape, goType reflect.Type)
	compare = func(s *shape, goType reflect.Type) {
		for goType.Kind() == reflect.Pointer {
			goType = goType.Elem()
		}
		if seen[s] || reflect.PointerTo(goType).Implements(reflect.TypeFor[json.UnmarshalerFrom]()) || goType == reflect.TypeFor[jsontext.Value]() {
			return
		}
		if seen[s] = true; s.element != nil {
			compare(s.element, goType.Elem())
		}
		if goType.Kind() == reflect.Map { // which takes any field
			return
		}
		for _, f := range s.fields {
			fields := reflect.VisibleFields(goType)
			if i := slices.IndexFunc(fields, func(g reflect.StructField) bool { return strings.HasPrefix(g.Tag.Get("json")+",", f.name+",") }); i < 0 {
				t.Errorf("%s has no field for %s.%s", goType, s.name, f.name)
			} else {
				compare(f.shape, fields[i].Type)
			}
		}
	}
	compare(root, reflect.TypeFor[schema.Config]())
}
