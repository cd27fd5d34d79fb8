package fragment

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"cuelang.org/go/cue/cuecontext"
	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema"
)

// Stamp heads a rendered file with a line by which Unedited knows it again.
func Stamp(source []byte) []byte {
	sum := sha256.Sum256(source)
	return fmt.Appendf(nil, "// The console keeps this file, until anyone else edits it. (%x)\n%s", sum[:8], source)
}

// Unedited reports whether a file is as Stamp left it, whatever git did to its line endings.
func Unedited(file []byte) bool {
	file = bytes.ReplaceAll(file, []byte("\r\n"), []byte("\n"))
	_, source, _ := bytes.Cut(file, []byte("\n"))
	return bytes.Equal(Stamp(source), file)
}

// Resume takes what a rendered file declares into the draft.
func (d *Draft) Resume(source []byte) error {
	data, err := cuecontext.New().CompileBytes(source).MarshalJSON()
	if err != nil {
		return err
	}
	return json.Unmarshal(data, &d.Config)
}

// Prune drops from the draft the agents that add nothing, and the secrets that it does not refer to.
func (d *Draft) Prune() {
	var servers []schema.Server
	for _, server := range d.Config.Servers {
		servers = append(servers, server)
	}
	for name, agent := range d.Config.Agents {
		if len(agent.Servers)+len(agent.Subscriptions)+len(agent.ActionRules) == 0 {
			delete(d.Config.Agents, name)
		}
		for _, grant := range agent.Servers {
			server := schema.Server{Env: grant.Env, Remote: schema.Remote{Headers: grant.Headers}}
			if grant.Auth != nil {
				server.Auth = *grant.Auth
			}
			servers = append(servers, server)
		}
	}
	used := map[string]bool{}
	for _, server := range servers {
		for _, name := range server.SecretNames() {
			used[name] = true
		}
	}
	for name := range d.Config.Secrets {
		if !used[name] {
			delete(d.Config.Secrets, name)
			delete(d.Values, name)
		}
	}
}
