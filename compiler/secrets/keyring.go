package secrets

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// A Keyring opens committed secrets, with the home's identity and the one that
// DUDUCLAW_IDENTITY names. It is safe for concurrent use.
type Keyring struct {
	identities []age.Identity
	tried      []string // each key file, and what was wrong with it
}

// NewKeyring reads the keys. One that is unusable matters only to a secret
// that the other cannot open, so it is reported then.
func NewKeyring(h *home.Home) *Keyring {
	k := new(Keyring)
	switch identity, err := h.Identity(); {
	case err == nil:
		k.identities, k.tried = []age.Identity{identity}, []string{h.IdentityPath()}
	case errors.Is(err, home.ErrNoIdentity):
		k.tried = []string{h.IdentityPath() + " (missing)"}
	default:
		k.tried = []string{err.Error()}
	}
	if path := os.Getenv(home.EnvIdentity); path != "" {
		identities, description := readIdentities(path)
		k.identities, k.tried = append(k.identities, identities...), append(k.tried, description)
	}
	return k
}

// readIdentities quotes neither the file nor, if it is a key itself, the path.
func readIdentities(path string) (identities []age.Identity, description string) {
	if strings.Contains(path, "AGE-SECRET-KEY-") || strings.Contains(path, "PRIVATE KEY") {
		return nil, home.EnvIdentity + " (it holds a key, and must name a file)"
	}
	data, err := schema.ReadText(path, MaxSize)
	if err != nil {
		return nil, fmt.Sprintf("%s (%v)", path, errors.Unwrap(err))
	}
	data = trimLines(data)
	if identity, err := agessh.ParseIdentity(data); err == nil {
		return []age.Identity{identity}, path
	}
	if identities, err = age.ParseIdentities(bytes.NewReader(data)); err != nil {
		return nil, path + " (not an age identity, nor an SSH private key without a passphrase)"
	}
	return identities, path
}

// errNotARecipient means that none of this host's keys opens a secret.
var errNotARecipient = errors.New("no key on this host opens it")

// Open gives the value in a secret's file.
func (k *Keyring) Open(sealed []byte) (string, error) {
	r, err := age.Decrypt(unarmored(sealed), k.identities...)
	if _, noMatch := errors.AsType[*age.NoIdentityMatchError](err); noMatch || len(k.identities) == 0 {
		return "", fmt.Errorf("%w (tried %s)", errNotARecipient, strings.Join(k.tried, " and "))
	} else if err != nil {
		// The parser's message would quote a value that was saved in clear.
		return "", errors.New("it is not a sound age file")
	}
	return ReadValue(r)
}
