package importer

import (
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
)

// A phrase is text with references in it, free of any client's syntax.
type phrase []part

type part struct {
	kind        partKind
	text        string // the text itself, or the name of what it refers to
	fallback    phrase
	hasFallback bool
}

type partKind int

const (
	literal    partKind = iota
	variable            // of the environment
	prompted            // one of VS Code's inputs
	fileText            // the content of a file
	unknowable          // something that only the running client knows
)

func plain(text string) phrase { return phrase{}.with(part{text: text}) }

func fromEnv(name string) phrase { return phrase{{kind: variable, text: name}} }

// forwarded is a variable that is passed on if it is set.
func forwarded(name string) phrase { return phrase{{kind: variable, text: name, hasFallback: true}} }

// with appends parts to p, which it may overwrite, and joins neighbouring text.
func (p phrase) with(parts ...part) phrase {
	for _, next := range parts {
		if last := len(p) - 1; next.kind == literal && last >= 0 && p[last].kind == literal {
			p[last].text += next.text
		} else if next.kind != literal || next.text != "" {
			p = append(p, next)
		}
	}
	return p
}

func (p phrase) isPlain() bool { return len(p) == 0 || len(p) == 1 && p[0].kind == literal }

// String gives the text with a ? for each reference.
func (p phrase) String() string {
	var text strings.Builder
	for _, part := range p {
		if part.kind == literal {
			text.WriteString(part.text)
		} else {
			text.WriteByte('?')
		}
	}
	return text.String()
}

// head is the text before the first reference.
func (p phrase) head() string {
	if len(p) == 0 || p[0].kind != literal {
		return ""
	}
	return p[0].text
}

// skip drops n bytes of the head.
func (p phrase) skip(n int) phrase {
	if n == 0 {
		return p
	}
	return plain(p.head()[n:]).with(p[1:]...)
}

// cut splits at the first separator, if that is in the head.
func (p phrase) cut(separator string) (before string, after phrase, found bool) {
	if before, _, found = strings.Cut(p.head(), separator); found {
		after = p.skip(len(before) + len(separator))
	}
	return before, after, found
}

func (p phrase) trimLeadingSpace() phrase {
	return p.skip(len(p.head()) - len(strings.TrimLeft(p.head(), " \t")))
}

func texts(phrases []phrase) []string {
	all := make([]string, len(phrases))
	for i, p := range phrases {
		all[i] = p.String()
	}
	return all
}

// A dialect is one client's way to write references.
type dialect struct {
	client  schema.Runtime
	project string
	inputs  map[string]input
}

// An input is a value that VS Code asks its user for.
type input struct {
	password bool
	fallback string
}

func (d dialect) parse(text string) (p phrase) {
	if d.client == schema.RuntimeCodex || d.client == schema.RuntimeClaudeDesktop {
		return plain(text)
	}
	for i := 0; i < len(text); i++ {
		if text[i] != '$' && text[i] != '{' {
			continue
		}
		if reference, rest, ok := d.reference(text[i:]); ok {
			p = p.with(part{text: text[:i]}).with(reference...)
			text, i = rest, -1
		}
	}
	return p.with(part{text: text})
}

// reference reads the reference that text starts with, if it does.
func (d dialect) reference(text string) (reference phrase, rest string, ok bool) {
	switch {
	case d.client == schema.RuntimeOpencode && (strings.HasPrefix(text, "{env:") || strings.HasPrefix(text, "{file:")):
		inner, rest, closed := schema.CutBraces(text)
		kind, name, _ := strings.Cut(inner, ":")
		if kind == "file" {
			return phrase{{kind: fileText, text: name}}, rest, closed
		}
		return fromEnv(name), rest, closed && isVariableName(name)
	case d.client != schema.RuntimeOpencode && strings.HasPrefix(text, "${"):
		inner, rest, closed := schema.CutBraces(text[1:])
		reference, ok = d.braced(inner)
		return reference, rest, closed && ok
	case d.client == schema.RuntimeGemini && text[0] == '$':
		rest = strings.TrimLeftFunc(text[1:], isNameCharacter)
		name := text[1 : len(text)-len(rest)]
		return fromEnv(name), rest, isVariableName(name)
	}
	return nil, "", false
}

// braced reads what stands between ${ and }.
func (d dialect) braced(inner string) (phrase, bool) {
	name, fallback, hasFallback := strings.Cut(strings.TrimPrefix(inner, "env:"), ":-")
	id, isInput := strings.CutPrefix(inner, "input:")
	isProject := slices.Contains([]string{"workspaceFolder", "workspaceRoot", "workspacePath", "CLAUDE_PROJECT_DIR"}, name)
	editorOnly := slices.Contains([]string{"workspaceFolderBasename", "file", "fileDirname", "relativeFile", "cwd", "execPath", "extensionPath"}, name)
	switch declared := d.inputs[id]; {
	case isInput && !declared.password && declared.fallback != "":
		return plain(declared.fallback), true
	case isInput:
		return phrase{{kind: prompted, text: id}}, true
	case isProject && d.project != "":
		return plain(d.project), true
	case name == "userHome":
		return fromEnv("HOME"), true
	case name == "pathSeparator" || name == "/":
		return plain("/"), true
	case isProject || editorOnly || strings.HasPrefix(name, "command:") || strings.HasPrefix(name, "config:") || strings.HasPrefix(name, "workspaceFolder:"):
		return phrase{{kind: unknowable, text: name}}, true
	}
	return phrase{{kind: variable, text: name, fallback: d.parse(fallback), hasFallback: hasFallback}}, isVariableName(name)
}

func isVariableName(name string) bool {
	return name != "" && (name[0] < '0' || name[0] > '9') && strings.TrimFunc(name, isNameCharacter) == ""
}

func isNameCharacter(r rune) bool {
	return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// template writes a phrase of text and variables as schema.ExpandTemplate reads it.
func (p phrase) template() (template string, ok bool) {
	var text strings.Builder
	for _, part := range p {
		switch fallback, ok := part.fallback.template(); {
		case part.kind == literal:
			text.WriteString(strings.ReplaceAll(part.text, "$", "$$"))
		case part.kind != variable || !ok:
			return "", false
		case part.hasFallback:
			text.WriteString("${" + part.text + ":-" + fallback + "}")
		default:
			text.WriteString("${" + part.text + "}")
		}
	}
	return text.String(), true
}
