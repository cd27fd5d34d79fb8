package permission

import (
	"bytes"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
	"duduclaw.dev/duduclaw/schema/text"
)

// A definitionDiff is how a server changes for one grant.
type definitionDiff struct {
	findings      []finding
	before, after []Difference // the secrets and hosts that it reaches
}

// compareGrants compares what an agent's servers are, and what it reaches through them.
func (c *comparison) compareGrants(agent string, servers []string) {
	reached := [2]map[Difference]bool{{}, {}}
	for _, server := range servers {
		d := c.compareDefinition(agent, server)
		c.add(d.findings, agent)
		for side, things := range [][]Difference{d.before, d.after} {
			for _, thing := range things {
				reached[side][thing] = true
			}
		}
	}
	for side, s := range []*side{c.before, c.after} {
		for _, secret := range schema.SecretNames(s.Config.Agents[agent].Values()) {
			reached[side][Difference{Kind: KindSecret, Subject: secret}] = true
		}
	}
	for side, states := range [][2]string{{"reachable", none}, {none, "reachable"}} {
		for thing := range reached[side] {
			if !reached[1-side][thing] {
				thing.Before, thing.After = states[0], states[1]
				c.add([]finding{{thing, side == 1}}, agent)
			}
		}
	}
}

func (c *comparison) compareDefinition(agent, name string) *definitionDiff {
	key := name
	for _, s := range []*side{c.before, c.after} {
		if grant, granted := s.Config.Agents[agent].Servers[name]; granted && reflect.ValueOf(grant).IsZero() {
			key += " {}"
		} else if granted {
			key += " " + string(encode(grant))
		} else {
			key += " " + none
		}
	}
	if c.definitions[key] != nil {
		return c.definitions[key]
	}
	before, was := c.before.Config.GrantedServer(agent, name)
	after, is := c.after.Config.GrantedServer(agent, name)
	d := &definitionDiff{before: reachOf(before), after: reachOf(after)}
	switch {
	case !is:
		d.findings = []finding{{Difference{KindServer, name, "granted", none, ""}, false}}
	case !was:
		d.findings = []finding{{Difference{KindServer, name, none, "granted", commandOf(after)}, true}}
	default:
		eachDifference(encode(withoutPolicy(before)), encode(withoutPolicy(after)), func(field string, before, after []byte) {
			d.findings = append(d.findings, finding{Difference{KindServer, name + "." + field, show(before), show(after), ""}, true})
		})
	}
	c.definitions[key] = d
	return d
}

// withoutPolicy leaves out the fields whose effect shows in the verdicts.
func withoutPolicy(server schema.Server) schema.Server {
	server.Effects, server.TrustReadHints, server.Pin = nil, false, nil
	return server
}

func commandOf(server schema.Server) string {
	if server.Command == "" {
		return ""
	}
	words := []string{"runs", server.Command}
	for _, arg := range server.Args {
		if arg.Secret != "" {
			arg.Text = "{secret " + arg.Secret + "}"
		}
		words = append(words, arg.Text)
	}
	return text.Clip(strings.Join(words, " "), 2*maxShown)
}

func reachOf(server schema.Server) (reached []Difference) {
	for _, secret := range server.SecretNames() {
		reached = append(reached, Difference{Kind: KindSecret, Subject: secret})
	}
	if !server.IsRemote() {
		return reached
	}
	host := "of secret " + server.URL.Secret
	if address, err := url.Parse(server.URL.Text + server.URL.Format); err == nil && address.Host != "" {
		host = address.Host
	}
	return append(reached, Difference{Kind: KindHost, Subject: host})
}

// compareAgentSettings covers every field of an agent that no verdict depends on.
func compareAgentSettings(before, after schema.Agent) []finding {
	for _, agent := range []*schema.Agent{&before, &after} {
		agent.Servers, agent.ActionRules, agent.DefaultVerdict = nil, nil, ""
	}
	return compareFields("", encode(before), encode(after))
}

// compareSettings covers all of a config that is not an agent's. A server
// counts once it is granted, and tests permit nothing.
func (c *comparison) compareSettings() []finding {
	before, after := *c.before.Config, *c.after.Config
	for _, config := range []*schema.Config{&before, &after} {
		config.Name, config.Agents, config.Servers, config.Guardrails, config.Tests = "", nil, nil, nil, nil
	}
	findings := compareFields("", encode(before), encode(after))
	for name, value := range c.after.Values {
		if old, had := c.before.Values[name]; had && old != value {
			findings = append(findings, finding{Difference{KindSecret, name, "one value", "another", "which may reach more"}, true})
		}
	}
	return findings
}

// compareFields takes any difference for a loosening, so that a field added to
// the schema is covered from the start. The exceptions are in directionOf.
func compareFields(prefix string, before, after []byte) (findings []finding) {
	eachDifference(before, after, func(name string, before, after []byte) {
		path := prefix + name
		if entries := directionOf(path); entries != unlisted {
			eachDifference(before, after, func(entry string, before, after []byte) {
				if rawjson.IsObject(before) && rawjson.IsObject(after) {
					findings = append(findings, compareFields(path+"."+entry+".", before, after)...)
					return
				}
				tightened := entries == permits && after == nil || entries == restricts && before == nil
				findings = append(findings, finding{Difference{KindSetting, path + "." + entry, show(before), show(after), ""}, !tightened})
			})
		} else if (before == nil || rawjson.IsObject(before)) && (after == nil || rawjson.IsObject(after)) && len(before)+len(after) > len("{}") {
			findings = append(findings, compareFields(path+".", before, after)...)
		} else {
			findings = append(findings, finding{Difference{KindSetting, path, show(before), show(after), ""}, true})
		}
	})
	return findings
}

// A direction says what each entry of a struct does.
type direction int

const (
	unlisted direction = iota
	permits
	restricts
)

func directionOf(path string) direction {
	switch path {
	case "recipients", "secrets", "channels", "skills", "automations", "keys", "subscriptions", "responsibilities", "delegates_to", "redact.restore":
		return permits
	case "redact.profiles", "redact.patterns", "redact.keywords":
		return restricts
	default:
		return unlisted
	}
}

// eachDifference visits the members in which two objects differ. An absent one is nil.
func eachDifference(before, after []byte, visit func(name string, before, after []byte)) {
	pairs := map[string][2][]byte{}
	for side, object := range [][]byte{before, after} {
		for member := range rawjson.Members(object) {
			pair := pairs[string(member.Name)]
			pair[side] = member.Value
			pairs[string(member.Name)] = pair
		}
	}
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		if pair := pairs[name]; !bytes.Equal(pair[0], pair[1]) {
			visit(name, pair[0], pair[1])
		}
	}
}

const maxShown = 120

func show(value []byte) string {
	switch string(value) {
	case "":
		return none
	case "{}":
		return "declared"
	default:
		return text.Clip(string(value), maxShown)
	}
}
