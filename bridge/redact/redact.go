// Package redact keeps an agent's secrets, and whatever else is declared, from
// flowing back to its model. Each match becomes <REDACT:CATEGORY:hash>.
package redact

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"time"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema"
)

// originalLifetime is how long a marker can be turned back into its original.
const originalLifetime = 7 * 24 * time.Hour

// vaultTimeout bounds the wait for the store, on the path of a call.
const vaultTimeout = 10 * time.Second

// A Vault keeps the originals of markers, sealed.
type Vault interface {
	// KeepOriginals stores originals by their markers until they expire.
	KeepOriginals(ctx context.Context, agent string, originals map[string]string, expires time.Time) error
	// Original returns what a marker stands for; ok is false if it is unknown or has expired.
	Original(ctx context.Context, agent, marker string) (original string, ok bool, err error)
}

// Options say what to redact for one agent.
type Options struct {
	Agent    string
	Key      []byte // makes markers stable for the agent, and unguessable
	Secrets  []string
	Declared schema.Redaction
	Vault    Vault
}

// A Redactor rewrites the messages of one agent. It is safe for concurrent use.
type Redactor struct {
	options   Options
	secrets   *secretSet
	detectors []detector
	markers   *regexp.Regexp
}

// New prepares a Redactor.
func New(options Options) (*Redactor, error) {
	detectors, err := compileDetectors(options.Declared)
	if err != nil {
		return nil, err
	}
	return &Redactor{options, newSecretSet(options.Secrets), detectors, regexp.MustCompile(anyMarker)}, nil
}

// WithSecrets returns a Redactor that knows more secrets, such as access tokens.
func (r *Redactor) WithSecrets(more []string) *Redactor {
	wider := *r
	wider.secrets = newSecretSet(slices.Concat(r.options.Secrets, more))
	return &wider
}

// A Scope says how much to look for in a message.
type Scope int

// The scopes.
const (
	// Content is whatever carries data: results, errors, resources and notifications.
	Content Scope = iota
	// Definitions are handshakes and lists of tools, which a declared pattern
	// could break. Only secrets are taken from them.
	Definitions
)

// Message returns m with every match replaced. On an error, m must be withheld.
func (r *Redactor) Message(m *wire.Message, scope Scope) (*wire.Message, error) {
	detectors := r.detectors
	if scope == Definitions && m.Error == nil {
		detectors = nil
	}
	if parts := m.Parts(); detectors == nil && !r.secrets.mayOccurIn(parts[0]) && !r.secrets.mayOccurIn(parts[2]) {
		return m, nil
	}
	pass := &pass{Redactor: r, detectors: detectors}
	data, changed, err := rewriteJSON(m.Bytes(), pass.visit)
	if err != nil || !changed {
		return m, err
	}
	if err := r.keep(pass.originals); err != nil {
		return nil, err
	}
	redacted, err := wire.Parse(data)
	if err == nil && m.Cause != nil {
		redacted.Cause = wire.Mark(redacted.Err(), m.Cause) // what it is stays, and what it says is redacted too
	}
	return redacted, err
}

func (r *Redactor) keep(originals map[string]string) error {
	if len(originals) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), vaultTimeout)
	defer cancel()
	if err := r.options.Vault.KeepOriginals(ctx, r.options.Agent, originals, time.Now().Add(originalLifetime)); err != nil {
		return fmt.Errorf("cannot keep the originals: %w", err)
	}
	return nil
}

func (r *Redactor) marker(category, original string) string {
	mac := hmac.New(sha256.New, r.options.Key)
	mac.Write([]byte(category + ":" + original))
	return fmt.Sprintf("<REDACT:%s:%x>", category, mac.Sum(nil)[:16])
}
