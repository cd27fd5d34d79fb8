package bridge

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"duduclaw.dev/duduclaw/bridge/redact"
	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/policy"
	"duduclaw.dev/duduclaw/schema/text"
)

// applied is what an agent's files held at one moment.
type applied struct {
	judge    *policy.Judge
	pins     map[string]string
	bundle   *home.Bundle
	redactor func() *redact.Redactor
	written  time.Time // of the policy
}

// isChanging reports whether only one of the agent's two files has the server.
func (a *applied) isChanging(server string) bool {
	_, defined := a.bundle.Servers[server]
	_, granted := a.judge.Server(server)
	return defined != granted
}

// define gives a granted server with only its own secrets.
func (a *applied) define(agent, name string) (*Definition, error) {
	server, defined := a.bundle.Servers[name]
	if a.isChanging(name) {
		return nil, fmt.Errorf(`an apply is changing server %q, or was cut short; try again, or run "duduclaw apply"`, name)
	} else if !defined {
		return nil, fmt.Errorf("agent %q is not granted server %q%s", agent, name, text.DidYouMean(name, slices.Collect(maps.Keys(a.bundle.Servers))))
	}
	secrets := schema.SecretValues{}
	for _, secret := range server.SecretNames() {
		if value, ok := a.bundle.Secrets[secret]; ok {
			secrets[secret] = value
		}
	}
	return &Definition{agent, name, server, secrets}, nil
}

// agentFiles reads an agent's files again whenever either has been replaced.
type agentFiles struct {
	opener *Opener
	agent  string
	paths  [2]string
	tokens usedTokens

	mu   sync.Mutex
	seen [2]fs.FileInfo
	last *applied
}

func newAgentFiles(o *Opener, agent string) *agentFiles {
	return &agentFiles{opener: o, agent: agent, paths: [2]string{o.Home.PolicyPath(agent), o.Home.BundlePath(agent)}}
}

// settled is current, but waits out the moment in which an apply has replaced
// one file and not the other, so that no call fails because of an edit.
func (f *agentFiles) settled(server string) (*applied, error) {
	const longestApply, pause = 2 * time.Second, 5 * time.Millisecond
	for {
		now, err := f.current()
		if err != nil || !now.isChanging(server) || time.Since(now.written).Abs() > longestApply {
			return now, err
		}
		time.Sleep(pause)
	}
}

// current costs two stats, and returns the same pointer, while nothing changes.
func (f *agentFiles) current() (*applied, error) {
	var now [2]fs.FileInfo
	for i, path := range f.paths {
		var err error
		if now[i], err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return nil, home.NotApplied(f.agent)
		} else if err != nil {
			return nil, err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.last != nil && home.SameVersion(now[0], f.seen[0]) && home.SameVersion(now[1], f.seen[1]) {
		return f.last, nil
	}
	var err error
	f.seen = now
	f.last, err = f.read()
	return f.last, err
}

func (f *agentFiles) read() (*applied, error) {
	h := f.opener.Home
	rules, err := h.ReadPolicy(f.agent)
	if err != nil {
		return nil, err
	}
	bundle, err := h.ReadBundle(f.agent)
	if err != nil {
		return nil, err
	}
	if rules.Agent != f.agent || bundle.Agent != f.agent {
		return nil, fmt.Errorf(`the files in %s are those of another agent; run "duduclaw apply"`, h.AgentDir(f.agent))
	}
	judge, err := policy.Compile(rules.Policy)
	if err != nil {
		return nil, fmt.Errorf(`%s cannot be enforced: %w; run "duduclaw apply"`, f.paths[0], err)
	}
	identity, err := h.Identity()
	if err != nil {
		return nil, err
	}
	markerKey := hmac.New(sha256.New, []byte(identity.String()))
	markerKey.Write([]byte("redaction markers of " + f.agent))
	redactor, err := redact.New(redact.Options{
		Agent: f.agent, Key: markerKey.Sum(nil), Vault: f.opener.Vault, Declared: rules.Redact,
		Secrets: slices.AppendSeq(f.opener.envFileCredentials(bundle.Servers), maps.Values(bundle.Secrets)),
	})
	if err != nil {
		return nil, err
	}
	return &applied{judge, rules.Pins, bundle, f.tokens.over(redactor), f.seen[0].ModTime()}, nil
}
