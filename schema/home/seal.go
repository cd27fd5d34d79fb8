package home

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"filippo.io/age"
)

// ErrNoIdentity means that the home has no identity.key.
var ErrNoIdentity = errors.New("this home has no identity.key")

// Identity returns this host's age identity, and never makes one.
func (h *Home) Identity() (*age.X25519Identity, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.identity != nil {
		return h.identity, nil
	}
	data, err := os.ReadFile(h.IdentityPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: restore %s from a backup, or move the home aside to start afresh", ErrNoIdentity, h.IdentityPath())
	} else if err != nil {
		return nil, err
	}
	if identities, err := age.ParseIdentities(bytes.NewReader(data)); err == nil {
		h.identity, _ = identities[0].(*age.X25519Identity)
	}
	if h.identity == nil {
		return nil, fmt.Errorf("%s is not an age X25519 identity; restore it from a backup", h.IdentityPath())
	}
	return h.identity, nil
}

// EnsureIdentity makes the identity on first use. It never makes another while
// sealed data exists, which would hide the loss of the first.
func (h *Home) EnsureIdentity() (*age.X25519Identity, error) {
	identity, err := h.Identity()
	if !errors.Is(err, ErrNoIdentity) || h.HasSealedData() {
		return identity, err
	}
	if identity, err = age.GenerateX25519Identity(); err != nil {
		return nil, err
	}
	text := fmt.Sprintf("# public key: %s\n%s\n", identity.Recipient(), identity)
	draft := h.IdentityPath() + "." + identity.Recipient().String()
	if err := WriteFile(draft, []byte(text)); err != nil {
		return nil, err
	}
	// A link, unlike a rename, leaves the key of a process that got there first.
	linkErr := os.Link(draft, h.IdentityPath())
	if errors.Is(linkErr, fs.ErrExist) {
		linkErr = nil
	}
	if err := errors.Join(linkErr, os.Remove(draft)); err != nil {
		return nil, err
	}
	return h.Identity()
}

// HasSealedData reports whether the home holds anything that needs its identity.
func (h *Home) HasSealedData() bool {
	root := os.DirFS(h.dir)
	for _, pattern := range []string{"*.age", "agents/*/secrets.age", filepath.Base(h.StatePath())} {
		if found, _ := fs.Glob(root, pattern); len(found) > 0 {
			return true
		}
	}
	return false
}

// Seal encrypts data to this host's identity.
func (h *Home) Seal(data []byte) ([]byte, error) {
	identity, err := h.EnsureIdentity()
	if err != nil {
		return nil, err
	}
	var sealed bytes.Buffer
	w, err := age.Encrypt(&sealed, identity.Recipient())
	if err != nil {
		return nil, err
	}
	_, err = w.Write(data)
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	return sealed.Bytes(), nil
}

// Unseal decrypts what Seal encrypted.
func (h *Home) Unseal(sealed []byte) ([]byte, error) {
	identity, err := h.Identity()
	if err != nil {
		return nil, err
	}
	r, err := age.Decrypt(bytes.NewReader(sealed), identity)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
