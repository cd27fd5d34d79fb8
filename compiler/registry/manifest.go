package registry

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/compiler/credential"
)

// A manifest is what a server's README offers for pasting into a client: one
// command or URL, or several under mcpServers.
type manifest struct {
	Command    string              `json:"command"`
	Args       []scalar            `json:"args"`
	Env        map[string]scalar   `json:"env"`
	Type       string              `json:"type"`
	URL        string              `json:"url"`
	Headers    map[string]scalar   `json:"headers"`
	MCPServers map[string]manifest `json:"mcpServers"`
	Servers    map[string]manifest `json:"servers"`
}

// A command is a manifest's own command line.
type command struct {
	label, program string
	args, env      []input
}

// FromURL describes the remote server at a URL.
func FromURL(name, url string) *Entry {
	return &Entry{Name: name, Remotes: []remote{{Type: "http", URL: url, Headers: []input{
		{Name: "Authorization", IsSecret: true, Description: "A bearer token. Without one, duduclaw signs in with OAuth if the server asks."},
	}}}}
}

// addTo reports whether the manifest has any server.
func (m manifest) addTo(entry *Entry) bool {
	servers := map[string]manifest{"": m}
	maps.Copy(servers, m.MCPServers)
	maps.Copy(servers, m.Servers)
	blanks := blanks{credential.NewFinder(), regexp.MustCompile(`\$\{(?:env:|input:)?([\w.-]+)(?::-([^{}]*))?\}|<([\w -]+)>|\b((?i:your)[_-][\w-]+)`)}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		switch server := servers[name]; {
		case server.Command != "":
			c := command{label: name, program: strings.TrimSpace(server.Command), env: blanks.named(server.Env)}
			for i, arg := range server.Args {
				c.args = append(c.args, blanks.input(string(server.Args[max(i-1, 0)]), arg))
				c.args[i].Name = ""
			}
			entry.commands = append(entry.commands, c)
		case server.URL != "":
			url := blanks.input("", scalar(server.URL))
			entry.Remotes = append(entry.Remotes, remote{
				label: name, Type: cmp.Or(server.Type, "http"), URL: string(url.Value), Variables: url.Variables, Headers: blanks.named(server.Headers),
			})
		}
	}
	return entry.commands != nil || entry.Remotes != nil
}

// blanks turns a manifest's placeholders into settings. Its ${NAME} is one too:
// a stranger's file does not get to read this host's environment.
type blanks struct {
	finder  *credential.Finder
	pattern *regexp.Regexp
}

func (b blanks) named(values map[string]scalar) (inputs []input) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		in := b.input(name, values[name])
		if value := string(values[name]); value == "" || b.pattern.FindString(value) == value {
			in = input{Name: name, IsRequired: true, IsSecret: b.finder.IsName(name), Default: scalar(b.pattern.ReplaceAllString(value, "$2"))}
		}
		inputs = append(inputs, in)
	}
	return inputs
}

func (b blanks) input(name string, value scalar) input {
	in := input{Name: name, IsRequired: true, Variables: map[string]input{}}
	assigned, _, assigns := strings.Cut(string(value), "=")
	secret := b.finder.IsName(name) || assigns && b.finder.IsName(assigned)
	in.Value = scalar(b.pattern.ReplaceAllStringFunc(string(value), func(blank string) string {
		match := b.pattern.FindStringSubmatch(blank)
		variable := match[1] + match[3] + match[4]
		in.Variables[variable] = input{IsRequired: true, IsSecret: secret || b.finder.IsName(variable), Default: scalar(match[2])}
		return "{" + variable + "}"
	}))
	return in
}
