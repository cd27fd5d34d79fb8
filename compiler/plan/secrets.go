package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// secretWorkers is how many secrets are resolved at once.
const secretWorkers = 8

// resolveSecrets gets the value of each secret that this host needs, but leaves
// a command that it has not run before to the apply.
func (p *planner) resolveSecrets(ctx context.Context) error {
	last, err := p.readResolved()
	if err != nil {
		return err
	}
	// The same words may run another script in another checkout.
	sameCheckout := p.previous.ConfigDir == p.next.ConfigDir && p.previous.Branch == p.next.Branch
	p.resolved, p.plan.Commands = make(map[string]home.Resolution), make(map[string][]string)
	p.reruns = make(map[string]home.Resolution)
	var unread []string
	for _, name := range p.secretsInUse() {
		source := p.next.Config.Secrets[name]
		before, known := last.Secrets[name]
		unchanged := known && sameSource(before.Source, source)
		isCommand, fromEnv := len(source.Command) > 0, source.Env != "" || source.Template != ""
		switch {
		case p.Config == nil && !unchanged:
			return fmt.Errorf(`%s does not have the value of secret %s; run "duduclaw apply"`, p.Home.ResolvedPath(), name)
		case isCommand && (!sameCheckout || !unchanged):
			p.plan.Commands[name] = source.Command
		case p.Config == nil, p.KeepCommandValues && (isCommand || fromEnv && unchanged && before.Failure == ""):
			p.resolved[name] = before
		case isCommand && p.Unattended && p.next.Revision != p.previous.Revision:
			p.reruns[name] = before
		default:
			unread = append(unread, name)
		}
	}
	p.resolve(ctx, unread)
	for _, name := range unread {
		if before, known := last.Secrets[name]; known && before.Value != p.resolved[name].Value {
			p.reportNewValue(name, before)
		}
		p.checkReaders(name)
	}
	p.recordStalls()
	return nil
}

// readResolved gives the values of the last finished apply. Those of one that
// crashed belong to another config, and so perhaps to another URL.
func (p *planner) readResolved() (*home.Resolved, error) {
	found, err := observe(p.Home.ResolvedPath())
	if err != nil || !found.exists() {
		return new(home.Resolved), err
	}
	last := new(home.Resolved)
	plain, err := p.Home.UnsealFile(found.path, found.data)
	if err == nil {
		last, err = home.Decode[home.Resolved](found.path, plain)
	}
	if errors.Is(err, home.ErrDamaged) || err == nil && p.keyedDigest(plain) != p.previous.Seals[p.sealName(found.path)].Content {
		return new(home.Resolved), nil
	}
	return last, err
}

func sameSource(a, b schema.Secret) bool {
	sameDefault := a.Default == b.Default || a.Default != nil && b.Default != nil && *a.Default == *b.Default
	return sameDefault && a.Env == b.Env && a.File == b.File && a.Template == b.Template && slices.Equal(a.Command, b.Command)
}

func (p *planner) resolve(ctx context.Context, names []string) {
	resolver := secrets.Resolver{Dir: p.next.ConfigDir, Keys: secrets.NewKeyring(p.Home)}
	results := make([]home.Resolution, len(names))
	_ = inParallel(len(names), secretWorkers, func(i int) error { // a failure is a result
		results[i].Source = p.next.Config.Secrets[names[i]]
		if value, err := resolver.Resolve(ctx, names[i], results[i].Source); err != nil {
			results[i].Failure = err.Error()
		} else {
			results[i].Value = value
		}
		return nil
	})
	for i, name := range names {
		p.resolved[name] = results[i]
	}
}

func (p *planner) secretsInUse() []string {
	config := &p.next.Config
	p.serverSecrets = make(map[string][]string, len(config.Servers))
	for name, server := range config.Servers {
		p.serverSecrets[name] = server.SecretNames()
	}
	names := runtimeSecretNames(config)
	for name, agent := range config.Agents {
		names = append(names, schema.SecretNames(agent.Values())...)
		for granted := range agent.Servers {
			names = append(names, p.secretsOf(name, granted)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// secretsOf lists the secrets of a server as one agent is granted it. The list may be shared.
func (p *planner) secretsOf(agent, server string) []string {
	if grant := p.next.Config.Agents[agent].Servers[server]; grant.Auth == nil && len(grant.Env)+len(grant.Headers) == 0 {
		return p.serverSecrets[server]
	}
	granted, _ := p.next.Config.GrantedServer(agent, server)
	return granted.SecretNames()
}

func runtimeSecretNames(config *schema.Config) []string {
	values := []schema.Value{config.Store.Postgres}
	for _, key := range config.Keys {
		values = append(values, schema.Value{Secret: key.Secret})
	}
	for _, channel := range config.Channels {
		values = append(values, channel.Values()...)
	}
	return schema.SecretNames(values)
}

func (p *planner) reportNewValue(name string, before home.Resolution) {
	field := Field{Action: Update, Path: "value"}
	if before.Failure != "" {
		field.Action = Add
	} else if p.resolved[name].Failure != "" {
		field.Action = Remove
	}
	if i := slices.IndexFunc(p.plan.Changes, func(c Change) bool { return c.Kind == "secret" && c.Name == name }); i >= 0 {
		p.plan.Changes[i].Fields = append(p.plan.Changes[i].Fields, field)
	} else {
		p.plan.Changes = append(p.plan.Changes, Change{Update, "secret", name, []Field{field}})
	}
}

func (p *planner) checkReaders(name string) {
	if !secrets.IsCommitted(p.next.Config.Secrets[name]) {
		return
	}
	sealed, err := secrets.ReadSealed(secrets.Path(p.next.ConfigDir, name))
	if err == nil && secrets.StandingOf(&p.next.Config, name, sealed).Stale() {
		p.plan.Warnings = append(p.plan.Warnings, fmt.Sprintf(`secrets/%s.age is sealed for other recipients than the config names; run "duduclaw secret rekey"`, name))
	}
}

func (p *planner) recordStalls() {
	waiting := make(map[string][]string)
	for name, resolution := range p.resolved {
		if resolution.Failure != "" {
			waiting[name] = nil
		}
	}
	p.next.Stalled, p.plan.Stalled = nil, nil
	if len(waiting) == 0 {
		return
	}
	for name, agent := range p.next.Config.Agents {
		for granted := range agent.Servers {
			for _, secret := range p.secretsOf(name, granted) {
				if servers, failed := waiting[secret]; failed {
					waiting[secret] = append(servers, name+"/"+granted)
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(waiting)) {
		slices.Sort(waiting[name])
		p.next.Stalled = append(p.next.Stalled, home.Stall{Secret: name, Reason: p.resolved[name].Failure, Servers: waiting[name]})
	}
	p.plan.Stalled = p.next.Stalled
}

// values gives those of the named secrets that have one, and reports whether any awaits its command.
func (p *planner) values(names []string) (values schema.SecretValues, pending bool) {
	values = make(schema.SecretValues, len(names))
	for _, name := range names {
		if resolution, ok := p.resolved[name]; !ok {
			pending = true
		} else if resolution.Failure == "" {
			values[name] = resolution.Value
		}
	}
	return values, pending
}
