package fragment

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/credential"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/policy"
)

// A Draft gathers additions to a config, under names that the config leaves free.
type Draft struct {
	Base   *schema.Config      // what is declared already
	Config schema.Config       // the additions
	Values schema.SecretValues // of the new secrets that are to be sealed into files
	// Reserved holds the names of secrets' files that exist, declared or not.
	Reserved []string
}

// NewDraft starts a draft with no additions.
func NewDraft(base *schema.Config) *Draft {
	return &Draft{Base: base, Values: schema.SecretValues{}, Config: schema.Config{
		Secrets: map[string]schema.Secret{}, Servers: map[string]schema.Server{}, Agents: map[string]schema.Agent{},
		Guardrails: map[string]policy.Rule{},
	}}
}

// Name turns any text into a valid name, with separator for what a name cannot hold.
func Name(text, separator string) string {
	const longest = 48
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	name := strings.Join(words, separator)
	return cmp.Or(strings.TrimRight(name[:min(len(name), longest)], separator), "unnamed")
}

// SecretName names the secret that a server gets as a variable, header or flag.
func SecretName(server, label string) string {
	server, label = Name(server, "_"), Name(cmp.Or(strings.TrimPrefix(strings.ToLower(label), "x-"), "secret"), "_")
	return server + "_" + strings.TrimPrefix(label, server+"_")
}

// IsName reports whether text is a valid name as it stands.
func IsName(text string) bool {
	const longest = 64
	return text != "" && len(text) <= longest && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789_-") == "" &&
		text[0] != '_' && text[0] != '-' && !strings.Contains(text, "__") && !strings.HasSuffix(text, "_")
}

// Free returns name, with a number after it if it is taken.
func Free(name, separator string, taken func(string) bool) string {
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprint(name, separator, n)
	}
	return free
}

func keyOf[V any](a, b map[string]V) func(string) bool {
	return func(name string) bool {
		_, inA := a[name]
		_, inB := b[name]
		return inA || inB
	}
}

// ServerName returns a name for a server that is neither taken nor spoken for, as close to wanted as can be.
func (d *Draft) ServerName(wanted string, spokenFor func(string) bool) string {
	if !IsName(wanted) {
		wanted = Name(wanted, "-")
	}
	taken := keyOf(d.Base.Servers, d.Config.Servers)
	return Free(wanted, "-", func(name string) bool { return taken(name) || spokenFor(name) })
}

// Secret declares a secret. One with a source shares the name of an equal one.
func (d *Draft) Secret(wanted string, secret schema.Secret) string {
	taken := keyOf(d.Base.Secrets, d.Config.Secrets)
	shareable := !reflect.DeepEqual(secret, schema.Secret{})
	name := Free(Name(wanted, "_"), "_", func(name string) bool {
		equal := reflect.DeepEqual(d.Base.Secrets[name], secret) || reflect.DeepEqual(d.Config.Secrets[name], secret)
		return (taken(name) || slices.Contains(d.Reserved, name)) && (!shareable || !equal)
	})
	if _, declared := d.Base.Secrets[name]; !declared {
		d.Config.Secrets[name] = secret
	}
	return name
}

// Seal moves a span of text into a new secret, and returns what stands for the text.
func (d *Draft) Seal(wanted, text string, span credential.Span) schema.Value {
	if !span.Found() {
		return schema.Value{Text: text}
	}
	before, after := text[:span.Start], text[span.End:]
	if strings.Contains(before, "{}") || strings.Contains(after, "{}") {
		before, after = "", ""
	}
	name := d.Secret(wanted, schema.Secret{})
	d.Values[name] = text[len(before) : len(text)-len(after)]
	return Reference(before, name, after)
}

// Reference is a secret with text around it.
func Reference(before, secret, after string) schema.Value {
	if before+after == "" {
		return schema.Value{Secret: secret}
	}
	return schema.Value{Secret: secret, Format: before + "{}" + after}
}

// Grant lets an agent use a server.
func (d *Draft) Grant(agent, server string) {
	declared := d.Config.Agents[agent]
	if declared.Servers == nil {
		declared.Servers = map[string]schema.Grant{}
	}
	declared.Servers[server] = schema.Grant{}
	d.Config.Agents[agent] = declared
}

// Rule gives an agent a rule.
func (d *Draft) Rule(agent, wanted string, rule policy.Rule) {
	declared := d.Config.Agents[agent]
	if declared.ActionRules == nil {
		declared.ActionRules = map[string]policy.Rule{}
	}
	declared.ActionRules[Free(Name(wanted, "_"), "_", keyOf(d.Base.Agents[agent].ActionRules, declared.ActionRules))] = rule
	d.Config.Agents[agent] = declared
}

// Guardrail adds a rule that binds every agent.
func (d *Draft) Guardrail(wanted string, rule policy.Rule) {
	d.Config.Guardrails[Free(Name(wanted, "_"), "_", keyOf(d.Base.Guardrails, d.Config.Guardrails))] = rule
}

// DropUnusedSecrets forgets the secrets that no server or grant of the draft refers to.
func (d *Draft) DropUnusedSecrets() {
	used := map[string]bool{}
	use := func(server schema.Server) {
		for _, name := range server.SecretNames() {
			used[name] = true
		}
	}
	for _, server := range d.Config.Servers {
		use(server)
	}
	for _, agent := range d.Config.Agents {
		for _, grant := range agent.Servers {
			use(grant.Fields())
		}
	}
	maps.DeleteFunc(d.Config.Secrets, func(name string, _ schema.Secret) bool { return !used[name] })
	maps.DeleteFunc(d.Values, func(name, _ string) bool { return !used[name] })
}

// Unfilled lists the new secrets that have neither a source nor a value.
func (d *Draft) Unfilled() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(d.Config.Secrets)), func(name string) bool {
		return d.Values[name] != "" || slices.Contains(d.Reserved, name) || !reflect.DeepEqual(d.Config.Secrets[name], schema.Secret{})
	})
}
