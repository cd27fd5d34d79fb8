package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"duduclaw.dev/duduclaw/compiler/credential"
	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/schema"
)

// An assembly puts a server together from an option's inputs and the user's answers.
type assembly struct {
	draft   *fragment.Draft
	server  string
	answers Answers
	finder  *credential.Finder
	dry     bool // only the settings and the problem are wanted

	settings []Setting
	problem  string
	notes    []string
}

// A word is text on its way into the config.
type word struct {
	text   string
	hidden credential.Span // what is secret in it
	secret string          // the secret that stands for that span, if the user named one
}

func words(texts ...string) (all []word) {
	for _, text := range texts {
		all = append(all, word{text: text})
	}
	return all
}

func (a *assembly) refuse(format string, args ...any) {
	a.problem = cmp.Or(a.problem, fmt.Sprintf(format, args...))
}

// resolve gives an input's fixed value with its variables filled in, else the
// user's answer, else its default. With none of them, ok is false.
func (a *assembly) resolve(name string, in input) (w word, ok bool) {
	if in.Value == "" {
		return a.ask(name, in)
	}
	ok = true
	var text strings.Builder
	pieces := strings.Split(string(in.Value), "{")
	text.WriteString(pieces[0])
	for _, piece := range pieces[1:] {
		variableName, after, closed := strings.Cut(piece, "}")
		variable, known := in.Variables[variableName]
		if !closed || !known {
			text.WriteString("{" + piece)
			continue
		}
		variable.IsSecret = variable.IsSecret || in.IsSecret
		variable.IsRequired = variable.IsRequired || in.IsRequired
		variable.Description, variable.Default = cmp.Or(variable.Description, in.Description), cmp.Or(variable.Value, variable.Default)
		filling, filled := a.ask(variableName, variable)
		if ok = ok && filled; filling.hidden.Found() {
			if !w.hidden.Found() {
				w.hidden.Start, w.secret = text.Len(), filling.secret
			} else if w.secret != "" || filling.secret != "" {
				a.refuse("%s joins several secrets, so they cannot be given by name; give their values", name)
			}
			w.hidden.End = text.Len() + len(filling.text)
		}
		if text.WriteString(filling.text + after); text.Len() > MaxSize {
			a.refuse("%s is too long", name)
			break
		}
	}
	if w.text = text.String(); in.IsSecret && len(in.Variables) == 0 {
		w.hidden.End = len(w.text)
	}
	return w, ok
}

func (a *assembly) ask(name string, in input) (w word, ok bool) {
	const mostSettings = 500
	setting := Setting{
		Name: name, Description: in.Description, Required: in.IsRequired, Secret: in.IsSecret, Default: string(in.Default), Example: string(in.Placeholder),
	}
	for _, choice := range in.Choices {
		setting.Choices = append(setting.Choices, string(choice))
	}
	if at := slices.IndexFunc(a.settings, func(s Setting) bool { return s.Name == name }); at >= 0 {
		a.settings[at].Required = a.settings[at].Required || setting.Required
		a.settings[at].Secret = a.settings[at].Secret || setting.Secret
	} else if len(a.settings) < mostSettings {
		a.settings = append(a.settings, setting)
	} else {
		a.refuse("it has over %d settings", mostSettings)
	}
	answer := a.answers.Values[name]
	if _, err := strconv.ParseFloat(answer, 64); answer != "" && in.Format == "number" && err != nil {
		a.refuse("%s must be a number", name)
	}
	if w.secret = a.answers.Secrets[name]; w.secret != "" {
		answer = "secret"
	}
	if w.text = cmp.Or(answer, setting.Default); a.dry && setting.Needed() {
		w.text = "value"
	}
	if w.secret != "" || in.IsSecret && answer != "" {
		w.hidden.End = len(w.text)
	}
	return w, w.text != ""
}

// value puts a word into the config, and what is secret in it into a secret.
func (a *assembly) value(label string, w word) schema.Value {
	if w.secret != "" {
		if _, declared := a.draft.Base.Secrets[w.secret]; !declared {
			a.draft.Config.Secrets[w.secret] = schema.Secret{}
		}
		return fragment.Reference(w.text[:w.hidden.Start], w.secret, w.text[w.hidden.End:])
	}
	if !w.hidden.Found() && !a.dry {
		w.hidden = a.finder.Find(label, w.text)
	}
	return a.draft.Seal(fragment.SecretName(a.server, label), w.text, w.hidden)
}

// arguments gives a named argument as two words, but for a switch, whose value is true or false.
func (a *assembly) arguments(inputs []input) (all []word) {
	for i, in := range inputs {
		name := cmp.Or(strings.TrimLeft(in.Name, "-"), in.ValueHint, fmt.Sprint("argument", i+1))
		named := in.Type == "named" && in.Name != ""
		if named && in.IsRequired && in.Value == "" && in.Description == "" && in.Placeholder == "" && in.Default == "" && in.Format == "" && !in.IsSecret {
			all = append(all, word{text: in.Name}) // nothing suggests that it takes a value
			continue
		}
		w, ok := a.resolve(name, in)
		isSwitch := named && in.Value == "" && in.Choices == nil && (in.Format == "boolean" || in.Format == "" && in.Default == "")
		switch {
		case !ok || isSwitch && w.text == "false":
		case isSwitch && w.text == "true":
			all = append(all, word{text: in.Name})
		case named:
			all = append(all, word{text: in.Name}, w)
		default:
			all = append(all, w)
		}
	}
	return all
}

func (a *assembly) variables(inputs []input) map[string]word {
	env := map[string]word{}
	for _, in := range inputs {
		if w, ok := a.resolve(in.Name, in); ok {
			env[in.Name] = w
		}
	}
	return env
}

// local scans a command and makes it a server.
func (a *assembly) local(argv []word, env map[string]word) schema.Server {
	if reason := scan(argv, env); reason != "" {
		a.refuse("the scan refuses it: %s", reason)
	}
	server := schema.Server{Command: argv[0].text, Env: map[string]schema.Value{}}
	if a.dry {
		return server
	}
	isVariable := func(name string) bool {
		_, declared := env[name]
		return declared
	}
	for i, label := range a.finder.Labels(baseName(argv[0].text), texts(argv[1:]), isVariable) {
		server.Args = append(server.Args, a.value(label, argv[i+1]))
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		server.Env[name] = a.value(name, env[name])
	}
	return server
}
