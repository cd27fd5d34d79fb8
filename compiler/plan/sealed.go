package plan

import (
	"bytes"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// A sealedFile is an encrypted file of the home. The same content is sealed
// differently each time, so it is compared in clear or by its recorded Seal.
type sealedFile struct {
	observed
	// content is built again at the apply, when no secret is pending.
	content func() (value any, pending bool)

	seal     home.Seal
	outdated bool
	drift    string
	opened   []byte // what an outdated file holds now, if it can be opened
}

func (p *planner) sealName(path string) string {
	return filepath.ToSlash(strings.TrimPrefix(path, p.Home.Dir())[1:])
}

func (p *planner) compareSealed(path string, content func() (any, bool)) (*sealedFile, error) {
	found, err := observe(path)
	if err != nil {
		return nil, err
	}
	file := &sealedFile{observed: found, content: content, outdated: true}
	recorded, known := p.previous.Seals[p.sealName(path)]
	if !found.exists() {
		if known {
			file.drift = driftDeleted
		}
		return file, nil
	}
	value, pending := content()
	plain, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	file.seal = home.Seal{File: digest(found.data), Content: p.keyedDigest(plain)}
	if file.seal == recorded && !pending && found.hasMode(home.FileMode) {
		file.outdated, file.data = false, nil
		return file, nil
	}
	if file.opened, err = p.Home.UnsealFile(path, found.data); err != nil {
		if errors.Is(err, home.ErrOtherIdentity) && file.seal.File == recorded.File {
			return nil, err // the file is as we wrote it, so the identity is not
		}
		file.drift = driftDamaged
		return file, nil
	}
	if _, err := home.Decode[struct{}](path, file.opened); errors.Is(err, home.ErrNewer) {
		return nil, err
	}
	same := bytes.Equal(file.opened, plain)
	switch file.outdated = pending || !same || !found.hasMode(home.FileMode); {
	case !found.hasMode(home.FileMode):
		file.drift = driftMode
	case !same && known && file.seal.File != recorded.File:
		file.drift = driftEdited
	}
	return file, nil
}

func (f *sealedFile) report(plan *Plan) {
	if f.outdated {
		change := f.change()
		change.Drift = f.drift
		plan.Files = append(plan.Files, change)
	}
}

func (p *planner) planSealed() error {
	runtime, err := p.compareSealed(p.Home.RuntimePath(), func() (any, bool) {
		values, pending := p.values(runtimeSecretNames(&p.next.Config))
		return home.RuntimeSecrets{Version: home.FormatVersion, Secrets: values}, pending
	})
	if err != nil {
		return err
	}
	resolved, err := p.compareSealed(p.Home.ResolvedPath(), func() (any, bool) {
		_, pending := p.values(p.commandsToRun())
		return home.Resolved{Version: home.FormatVersion, Secrets: p.resolved}, pending
	})
	if err != nil {
		return err
	}
	p.sealed = []*sealedFile{runtime, resolved}
	runtime.report(p.plan)
	resolved.report(p.plan)
	return nil
}

func (p *planner) allSealed() []*sealedFile {
	files := slices.Clone(p.sealed)
	for _, agent := range p.agents {
		files = append(files, agent.bundle)
	}
	return files
}

func (p *planner) recordSeals() {
	p.next.Seals = make(map[string]home.Seal, len(p.agents)+len(p.sealed))
	for _, file := range p.allSealed() {
		p.next.Seals[p.sealName(file.path)] = file.seal
	}
}

// sealAgain gives the new bytes of an outdated file, and notes their Seal.
func (p *planner) sealAgain(file *sealedFile) (write, error) {
	value, _ := file.content()
	plain, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return write{}, err
	}
	sealed, err := p.Home.Seal(plain)
	file.seal = home.Seal{File: digest(sealed), Content: p.keyedDigest(plain)}
	return write{file.observed, sealed, home.FileMode}, err
}

// bundleOf gathers an agent's servers, and no secret but theirs and its client's.
func (p *planner) bundleOf(agent string) (bundle home.Bundle, pending bool) {
	config := &p.next.Config
	grants := config.Agents[agent].Servers
	bundle = home.Bundle{Version: home.FormatVersion, Agent: agent, Servers: make(map[string]schema.Server, len(grants)), Model: config.Agents[agent].Model}
	names := schema.SecretNames(config.Agents[agent].Values())
	for name := range grants {
		server, _ := config.GrantedServer(agent, name)
		own := p.secretsOf(agent, name)
		if slices.ContainsFunc(own, p.isPlain) {
			server = p.withPlainValues(server)
			own = server.SecretNames()
		}
		bundle.Servers[name], names = server, append(names, own...)
	}
	bundle.Secrets, pending = p.values(names)
	return bundle, pending
}

func (p *planner) isPlain(secret string) bool { return p.next.Config.Secrets[secret].Plain }

// withPlainValues writes settings that are no credentials into a server, so that they are not redacted.
func (p *planner) withPlainValues(server schema.Server) schema.Server {
	values, _ := p.values(slices.DeleteFunc(server.SecretNames(), func(name string) bool { return !p.isPlain(name) }))
	fill := func(value schema.Value) schema.Value {
		if text, err := values.Resolve(value); err == nil {
			return schema.Value{Text: text}
		}
		return value
	}
	server.Args, server.Env, server.Headers = slices.Clone(server.Args), maps.Clone(server.Env), maps.Clone(server.Headers)
	for i, arg := range server.Args {
		server.Args[i] = fill(arg)
	}
	for _, settings := range []map[string]schema.Value{server.Env, server.Headers} {
		for name, value := range settings {
			settings[name] = fill(value)
		}
	}
	if url := fill(server.URL); url != (schema.Value{}) {
		server.URL = url
	}
	return server
}
