package importer

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/credential"
	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/schema"
)

func (c *converter) values(phrases map[string]phrase) map[string]schema.Value {
	values := map[string]schema.Value{}
	for _, name := range slices.Sorted(maps.Keys(phrases)) {
		values[name] = c.value(name, phrases[name])
	}
	return values
}

// secret is value for a field that is a credential whatever it looks like.
func (c *converter) secret(label string, p phrase) schema.Value {
	if text := p.String(); p.isPlain() && text != "" && !isPlaceholder(text) {
		return c.draft.Seal(c.secretName(label), text, credential.Span{End: len(text)})
	} else if text == "" {
		return schema.Value{}
	}
	return c.value(label, p)
}

// value keeps references as references and moves credentials into secrets. The
// label is the variable, header or flag that the phrase is the value of.
func (c *converter) value(label string, p phrase) schema.Value {
	if !p.isPlain() {
		return c.reference(label, p)
	}
	text, name := p.String(), c.secretName(label)
	if flag, _, assigns := strings.Cut(text, "="); assigns && strings.HasPrefix(flag, "--") && !c.file.finder.Find("", flag).Found() {
		name = c.secretName(flag)
	}
	if c.file.finder.IsName(label) && (text == "" || isPlaceholder(text)) {
		return schema.Value{Secret: c.draft.Secret(name, schema.Secret{})}
	}
	return c.draft.Seal(name, text, c.file.finder.Find(label, text))
}

// labels gives what each argument is the value of.
func (e *entry) labels(finder *credential.Finder) []string {
	return finder.Labels(program(e.argv[0]), texts(e.argv[1:]), func(name string) bool {
		_, declared := e.env[name]
		return declared
	})
}

// holdsCredential reports whether the entry, as its client reads it, has one in clear.
func (e *entry) holdsCredential(finder *credential.Finder) (found bool) {
	look := func(label string, p phrase) {
		found = found || p.isPlain() && !isPlaceholder(p.String()) && finder.Find(label, p.String()).Found() ||
			!p.isPlain() && slices.ContainsFunc(p, func(part part) bool { return part.kind == literal && finder.Find("", part.text).Found() })
	}
	look("url", e.url)
	if e.oauth != nil {
		look("client_secret", e.oauth.clientSecret)
	}
	for _, table := range []map[string]phrase{e.env, e.headers} {
		for name, value := range table {
			look(name, value)
		}
	}
	if len(e.argv) > 0 {
		for i, label := range append([]string{""}, e.labels(finder)...) {
			look(label, e.argv[i])
		}
	}
	return found
}

// isPlaceholder recognises what a README shows where a credential goes.
func isPlaceholder(text string) bool {
	lower := strings.ToLower(text)
	return strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">") || strings.HasPrefix(text, "${") && strings.HasSuffix(text, "}") ||
		strings.HasPrefix(lower, "your_") || strings.HasPrefix(lower, "your-")
}

func (c *converter) secretName(label string) string { return fragment.SecretName(c.name, label) }

// reference declares the secret that a phrase with references stands on.
func (c *converter) reference(label string, p phrase) schema.Value {
	what := cmp.Or(label, "an argument")
	confidential := c.file.finder.IsName(label) || c.file.finder.Find("", strings.ReplaceAll(p.String(), "?", "x")).Found()
	p = c.withoutCredentials(what, label, p, &confidential)
	var before, after string
	if before = p.head(); before != "" {
		p = p[1:]
	}
	if last := p[len(p)-1]; last.kind == literal {
		after, p = last.text, p[:len(p)-1]
	}
	if strings.Contains(before, "{}") || strings.Contains(after, "{}") {
		p, before, after = plain(before).with(p...).with(part{text: after}), "", ""
	}
	var name string
	switch first := p[0]; {
	case len(p) == 1 && first.kind == prompted:
		name = c.input(first.text)
	case len(p) == 1 && first.kind == fileText:
		file := c.path(what, plain(first.text), filepath.Dir(c.file.place.path))
		name = c.draft.Secret(c.secretName(label), schema.Secret{File: file})
	case len(p) == 1 && first.kind == variable && first.fallback.isPlain():
		secret := schema.Secret{Env: first.text, Plain: !confidential}
		if first.hasFallback {
			secret.Default = new(first.fallback.String())
		}
		name = c.draft.Secret(first.text, secret)
	case slices.ContainsFunc(p, func(part part) bool { return part.kind == unknowable }):
		c.refuse("%s uses a value that only the running client knows, such as its open folder; write the value out", what)
	default:
		template, ok := p.template()
		if name = c.draft.Secret(c.secretName(label), schema.Secret{Template: template, Plain: ok && !confidential}); !ok {
			c.note("%s joins several inputs or files, so secret %s stands for all of them and the text between", what, name)
		}
	}
	return fragment.Reference(before, name, after)
}

// withoutCredentials drops the defaults that are credentials, refuses a credential
// beside a reference, and notices variables whose values will be credentials.
func (c *converter) withoutCredentials(what, label string, p phrase, confidential *bool) phrase {
	finder, clean := c.file.finder, slices.Clone(p)
	for i, part := range clean {
		if part.kind == literal {
			if finder.Find("", part.text).Found() {
				c.refuse("%s has a credential in clear beside a reference; put the credential in a variable too", what)
			}
			continue
		}
		if finder.IsName(part.text) {
			label = part.text
		}
		*confidential = *confidential || !isSetting(part.text) || finder.IsName(label)
		if part.fallback.isPlain() && finder.Find(label, part.fallback.String()).Found() {
			c.note("not carried over: the default of %s, which looks like a credential; set the variable", part.text)
			clean[i].fallback, clean[i].hasFallback = nil, false
		} else {
			clean[i].fallback = c.withoutCredentials(what, label, part.fallback, confidential)
		}
	}
	return clean
}

// isSetting reports whether a variable's name promises that it holds no credential.
func isSetting(name string) bool {
	words := strings.Split(strings.ToUpper(name), "_")
	return slices.Contains([]string{
		"HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "PWD", "TMPDIR", "PATH", "DIR", "DIRECTORY", "FOLDER", "ROOT", "FILE", "KUBECONFIG",
		"USER", "USERNAME", "EMAIL", "HOST", "DOMAIN", "PORT", "BASE", "REGION", "PROFILE", "PROJECT", "ORG", "NAME", "LABEL", "ENV", "MODE", "LEVEL",
	}, words[len(words)-1])
}

// input returns the one secret of a VS Code input.
func (c *converter) input(id string) string {
	if c.inputs[id] == "" {
		c.inputs[id] = c.draft.Secret(id, schema.Secret{})
		if fallback := c.file.inputs[id].fallback; fallback != "" {
			c.draft.Values[c.inputs[id]] = fallback
		}
	}
	return c.inputs[id]
}

// fixed gives the text of a field that cannot refer to a secret.
func (c *converter) fixed(what string, p phrase) (text string) {
	for i, part := range p {
		switch {
		case part.kind == literal:
			text += part.text
		case part.kind == variable && i == 0 && (part.text == "HOME" || part.text == "USERPROFILE"):
			text = "~"
		case part.kind == variable && i == 0 && part.text == "PWD" && c.file.place.project != "":
			text = c.file.place.project
		case part.hasFallback && len(part.fallback) > 0:
			text += c.fixed(what, part.fallback)
			if note := what + " cannot refer to a variable here, so it has the default of " + part.text; !slices.Contains(c.outcome.Notes, note) {
				c.note("%s", note)
			}
		default:
			c.refuse("its %s depends on %s, and cannot refer to a variable here; write it out", what, part.text)
		}
	}
	isPath := strings.HasPrefix(text, "/") && !strings.Contains(text, " -")
	if what != "OAuth client id" && !isPath && c.file.finder.Find("", text).Found() {
		c.refuse("its %s seems to hold a credential; move that to env or args", what)
	}
	return text
}

// absolute resolves a path against dir, if that is known.
func (c *converter) absolute(what string, p phrase, dir string) string {
	path := c.fixed(what, p)
	onWindows := len(path) > 1 && path[1] == ':'
	if path == "" || dir == "" || filepath.IsAbs(path) || path[0] == '~' || onWindows {
		return path
	}
	return filepath.Join(dir, path)
}

func (c *converter) path(what string, p phrase, dir string) string {
	path := c.absolute(what, p, dir)
	if dir == "" || !strings.HasPrefix(path+string(filepath.Separator), dir+string(filepath.Separator)) {
		return path
	}
	return portable(path, c.target.ConfigDir)
}
