package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/credential"
	"duduclaw.dev/duduclaw/compiler/fragment"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/text"
)

// An Option is one way to run a server: a package or a remote.
type Option struct {
	ID       string    `json:"id"`   // unique in its entry
	Kind     string    `json:"kind"` // npm, pypi, oci, nuget, remote, command, preset…
	Target   string    `json:"target"`
	Settings []Setting `json:"settings"`
	Problem  string    `json:"problem,omitzero"` // why it cannot be installed

	server   string // the name that it suggests
	assemble func(*assembly) schema.Server
}

// A Setting is something that the user may or must supply.
type Setting struct {
	Name        string   `json:"name"`
	Description string   `json:"description,omitzero"`
	Required    bool     `json:"required"`
	Secret      bool     `json:"secret"`
	Default     string   `json:"default,omitzero"`
	Example     string   `json:"example,omitzero"`
	Choices     []string `json:"choices,omitempty"`
}

// Needed reports whether nothing can be installed without an answer to s.
func (s Setting) Needed() bool { return s.Required && s.Default == "" }

// Answers are what the user supplies, by the name of the setting.
type Answers struct {
	Values  map[string]string `json:"values,omitempty"`  // those of secret settings are sealed
	Secrets map[string]string `json:"secrets,omitempty"` // names of secrets, declared or not
}

// Has reports whether a setting is answered.
func (a Answers) Has(name string) bool { return a.Values[name] != "" || a.Secrets[name] != "" }

// Options lists the ways to run the server, packages first.
func (e *Entry) Options() (options []Option) {
	suggested := e.suggestName()
	for _, p := range e.Packages {
		options = append(options, Option{Kind: cmp.Or(p.RegistryType, "package"), Target: p.Identifier, server: suggested, assemble: p.assemble})
	}
	for _, c := range e.commands {
		options = append(options, Option{ID: c.label, Kind: "command", Target: c.program, server: cmp.Or(c.label, suggested), assemble: c.assemble})
	}
	for _, r := range e.Remotes {
		_, address, _ := strings.Cut(r.URL, "://")
		host, _, _ := strings.Cut(strings.NewReplacer("?", "/", "#", "/").Replace(address), "/")
		host = host[strings.LastIndex(host, "@")+1:]
		options = append(options, Option{ID: r.label, Kind: "remote", Target: host, server: cmp.Or(r.label, suggested), assemble: r.assemble})
	}
	count := map[string]int{}
	for i := range options {
		o := &options[i]
		o.ID = cmp.Or(o.ID, o.Kind)
		if count[o.ID]++; count[o.ID] > 1 {
			o.ID = fmt.Sprint(o.ID, "-", count[o.ID])
		}
		o.survey()
		o.Problem = cmp.Or(e.withdrawn(), o.Problem)
	}
	return options
}

// survey learns an option's settings and problem from a run with no answers.
func (o *Option) survey() {
	dry := &assembly{draft: fragment.NewDraft(new(schema.Config)), dry: true}
	o.assemble(dry)
	o.Settings, o.Problem = dry.settings, dry.problem
}

func (e *Entry) withdrawn() string {
	if e.Status != "deprecated" && e.Status != "deleted" {
		return ""
	}
	return strings.TrimSuffix(e.Status+": "+text.Clip(e.statusMessage, 200), ": ")
}

// Problem says why no option can be installed, or is empty if one can.
func (e *Entry) Problem(options []Option) string {
	var problems []string
	for _, option := range options {
		if option.Problem == "" {
			return ""
		}
		problems = append(problems, option.ID+": "+option.Problem)
	}
	return cmp.Or(e.withdrawn(), strings.Join(problems, "; "), "no runnable package and no remote")
}

// suggestName drops the words that every server's name has, and falls back on the publisher.
func (e *Entry) suggestName() string {
	publisher, name, found := strings.Cut(e.Name, "/")
	if !found {
		name = publisher
	}
	words := slices.DeleteFunc(strings.Split(fragment.Name(name, "-"), "-"), func(word string) bool { return word == "mcp" || word == "server" })
	return cmp.Or(strings.Join(words, "-"), fragment.Name(publisher[strings.LastIndex(publisher, ".")+1:], "-"))
}

// ServerName is a short name for the server.
func (o Option) ServerName() string { return fragment.Name(o.server, "-") }

// Install declares the server in a draft, and returns what the user should know.
func (o Option) Install(draft *fragment.Draft, name string, answers Answers) (notes []string, err error) {
	if o.Problem != "" {
		return nil, fmt.Errorf("cannot install it as %s: %s", o.ID, o.Problem)
	}
	a := &assembly{draft: draft, server: name, answers: answers, finder: credential.NewFinder()}
	if err := o.checkAnswers(answers, a.finder); err != nil {
		return nil, err
	}
	server := o.assemble(a)
	if a.problem != "" {
		return nil, fmt.Errorf("cannot install it as %s: %s", o.ID, a.problem)
	}
	draft.Config.Servers[name] = server
	draft.DropUnusedSecrets()
	return a.notes, nil
}

func (o Option) checkAnswers(answers Answers, finder *credential.Finder) error {
	var names, missing []string
	for _, setting := range o.Settings {
		names = append(names, setting.Name)
		switch value := answers.Values[setting.Name]; {
		case setting.Needed() && !answers.Has(setting.Name) && setting.Secret:
			missing = append(missing, "--secret "+setting.Name+"=SECRET")
		case setting.Needed() && !answers.Has(setting.Name):
			missing = append(missing, "--set "+setting.Name+"=VALUE")
		case value != "" && setting.Choices != nil && !slices.Contains(setting.Choices, value):
			return fmt.Errorf("%s must be one of %s", setting.Name, strings.Join(setting.Choices, ", "))
		}
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(answers.Values)), slices.Sorted(maps.Keys(answers.Secrets))) {
		switch secret, isSecret := answers.Secrets[name]; {
		case !slices.Contains(names, name):
			return fmt.Errorf("%s has no setting %q%s; its settings are: %s", o.ID, name, text.DidYouMean(name, names), cmp.Or(strings.Join(names, ", "), "none"))
		case isSecret && (!fragment.IsName(secret) || finder.Find("", secret).Found()):
			return fmt.Errorf("--secret %s takes the name of a secret, such as my_token, and never its value", name)
		case isSecret && answers.Values[name] != "":
			return fmt.Errorf("%s has both a value and a secret; give one", name)
		}
	}
	if missing != nil {
		return fmt.Errorf("required settings are missing; add %s", strings.Join(missing, " "))
	}
	return nil
}
