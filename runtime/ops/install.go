package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"duduclaw.dev/duduclaw/bridge/egress"
	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/registry"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/reach"
	"duduclaw.dev/duduclaw/schema/text"
)

// Describe says how a server can be installed and what each way needs. The source
// is a preset, a registry's NAME or NAME@VERSION, the URL of a .json file, or a
// server's own URL. It reads no file, so any source but a manifest's URL may come from anyone.
func (e *Editor) Describe(ctx context.Context, source string) (*Listing, error) {
	presets, err := load.Presets()
	if err != nil {
		return nil, err
	}
	var entry *registry.Entry
	name, version, _ := strings.Cut(source, "@")
	switch _, isPreset := presets[source]; {
	case isPreset:
		return &Listing{Name: source, Options: []registry.Option{registry.PresetOption(source)}}, nil
	case strings.Contains(source, "://"):
		entry, err = e.describeURL(ctx, source)
	case registry.IsName(name) && filepath.Ext(source) != ".json":
		var client registry.Client
		if client, err = e.registry(); err == nil {
			entry, err = client.Get(ctx, name, version)
		}
	default:
		names := slices.Sorted(maps.Keys(presets))
		err = fmt.Errorf("%q is not a file, a URL, a registry's name such as io.github.owner/server, or a preset%s; the presets are %s",
			source, text.DidYouMean(source, names), strings.Join(names, ", "))
	}
	if err != nil {
		return nil, err
	}
	return new(listingOf(entry)), nil
}

// DescribeFile is Describe for a server.json or manifest on this machine.
func DescribeFile(path string) (*Listing, error) {
	entry, err := registry.ReadFile(path)
	if err != nil {
		return nil, err
	}
	entry.Name = cmp.Or(entry.Name, strings.TrimSuffix(filepath.Base(path), ".json"))
	return new(listingOf(entry)), nil
}

// IsManifestURL reports whether Describe would fetch a source from where it says, and not from the config's registry.
func IsManifestURL(source string) bool {
	parsed, err := reach.Parse(source)
	return err == nil && (strings.HasSuffix(parsed.Path, ".json") || strings.Contains(parsed.Path, "/versions/"))
}

func (e *Editor) describeURL(ctx context.Context, address string) (*registry.Entry, error) {
	parsed, _, err := reach.Declare(address, nil)
	if err != nil {
		return nil, err
	}
	name := "local"
	if labels := strings.Split(parsed.Hostname(), "."); !reach.IsLoopback(parsed.Hostname()) {
		name = labels[max(len(labels)-2, 0)]
	}
	if !IsManifestURL(address) {
		return registry.FromURL(name, address), nil
	}
	client, err := egress.NewClient(egress.Options{URL: address})
	if err != nil {
		return nil, err
	}
	entry, err := registry.Fetch(ctx, egress.Retrying(client), address)
	if err == nil {
		entry.Name = cmp.Or(entry.Name, name)
	}
	return entry, err
}

// Choose returns the option with an id, or else of a kind; "package" is any but
// a remote. With no wish it returns the first that can be installed.
func (l *Listing) Choose(wish string) (registry.Option, error) {
	var ids []string
	var matches []registry.Option
	for _, option := range l.Options {
		ids = append(ids, option.ID)
		if option.ID == wish && option.Problem == "" {
			return option, nil
		}
		if slices.Contains([]string{"", option.ID, option.Kind}, wish) || wish == "package" && option.Kind != "remote" {
			matches = append(matches, option)
		}
	}
	switch at := slices.IndexFunc(matches, func(option registry.Option) bool { return option.Problem == "" }); {
	case at >= 0:
		return matches[at], nil
	case l.Problem != "":
		return registry.Option{}, fmt.Errorf("cannot install %s: %s", l.Name, l.Problem)
	case matches == nil:
		return registry.Option{}, fmt.Errorf("%s does not come as %q; choose one of %s", l.Name, wish, strings.Join(ids, ", "))
	default:
		return registry.Option{}, fmt.Errorf("cannot install %s as %s: %s", l.Name, matches[0].ID, matches[0].Problem)
	}
}

// An InstallRequest holds the user's choices for a Listing.
type InstallRequest struct {
	Agent  string `json:"agent"`
	Name   string `json:"name,omitzero"`   // for the server
	Option string `json:"option,omitzero"` // as Choose takes it
	registry.Answers
}

// An Install is what installing a server would add to a config.
type Install struct {
	Server   string    `json:"server"`
	Option   string    `json:"option"`
	Runs     string    `json:"runs"` // the command line or URL, with secrets by name
	SignsIn  bool      `json:"signs_in"`
	Notes    []string  `json:"notes"`
	Addition *Addition `json:"addition"`
}

// PrepareInstall drafts a server and grants it to an agent.
func (e *Editor) PrepareInstall(ctx context.Context, listing *Listing, request InstallRequest) (*Install, error) {
	option, err := listing.Choose(request.Option)
	if err != nil {
		return nil, err
	}
	draft := e.NewDraft()
	name := cmp.Or(request.Name, option.ServerName())
	if err := cmp.Or(checkName("an agent", request.Agent), checkName("a server", name)); err != nil {
		return nil, err
	}
	if _, taken := e.Config.Servers[name]; taken {
		return nil, fmt.Errorf("the config has a server named %s already; grant it with agents: %q: servers: %q: {}, or add another with --name", name, request.Agent, name)
	}
	install := &Install{Server: name, Option: option.ID}
	if install.Notes, err = option.Install(draft, name, request.Answers); err != nil {
		return nil, err
	}
	draft.Grant(request.Agent, name)
	if _, known := e.Config.Agents[request.Agent]; !known {
		install.Notes = append(install.Notes, fmt.Sprintf("agent %s is new%s", request.Agent, text.DidYouMean(request.Agent, slices.Collect(maps.Keys(e.Config.Agents)))))
	}
	comment := strings.TrimSpace(listing.Name+" "+listing.Version) + "\n" + text.Line(text.Clip(listing.Description, 200))
	if install.Addition, err = e.Prepare(ctx, draft, "server-"+name, comment); err != nil {
		return nil, err
	}
	server := install.Addition.result.Config.Servers[name]
	install.Runs, install.SignsIn = commandLine(server), server.Auth.OAuth != nil
	return install, nil
}

// commandLine shows what a server runs or reaches.
func commandLine(server schema.Server) string {
	show := func(value schema.Value) string {
		switch {
		case value.Secret != "":
			return strings.ReplaceAll(cmp.Or(value.Format, "{}"), "{}", "<secret "+value.Secret+">")
		case value.Text == "" || strings.ContainsAny(value.Text, " \"'") || text.Line(value.Text) != value.Text:
			return strconv.Quote(value.Text)
		}
		return value.Text
	}
	switch {
	case server.IsToolbox():
		return "the built-in toolbox"
	case server.IsRemote():
		return show(server.URL)
	}
	words := []string{server.Command}
	for _, arg := range server.Args {
		words = append(words, show(arg))
	}
	return strings.Join(words, " ")
}
