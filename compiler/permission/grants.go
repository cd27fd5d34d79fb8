package permission

import (
	"net/url"
	"reflect"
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
		client := s.Config.Agents[agent].Client
		for _, secret := range schema.SecretNames(client.Values()) {
			reached[side][Difference{Kind: KindSecret, Subject: secret}] = true
		}
		if client.Model != nil {
			reached[side][hostOf(client.Model.BaseURL)] = true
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
		rawjson.EachDifference(encode(withoutPolicy(before)), encode(withoutPolicy(after)), func(field string, before, after []byte) {
			d.findings = append(d.findings, finding{differenceIn(KindServer, name+"."+field, before, after), true})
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
	for _, address := range []schema.Value{server.URL, server.Proxy} {
		if address != (schema.Value{}) && address.Text != schema.NoProxy {
			reached = append(reached, hostOf(address))
		}
	}
	return reached
}

func hostOf(address schema.Value) Difference {
	// Braces are not valid in a URL's password.
	if parsed, err := url.Parse(address.Text + strings.ReplaceAll(address.Format, "{}", "_")); err == nil && parsed.Host != "" && strings.Contains(address.Text+address.Format, parsed.Host) {
		return Difference{Kind: KindHost, Subject: parsed.Host}
	}
	return Difference{Kind: KindHost, Subject: "of secret " + address.Secret}
}
