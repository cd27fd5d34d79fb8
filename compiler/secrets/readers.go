package secrets

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"

	"duduclaw.dev/duduclaw/schema"
)

// readersStanza is the type of a stanza in an age header that lists a digest of
// each recipient, as age itself does not say who can read a file. Other age
// programs skip a stanza that they do not know.
const readersStanza = "duduclaw-readers"

// readers are the recipients of one secret, by the digest of their public key.
type readers map[string]age.Recipient

// WhereKeysAre is the fix for a recipient that cannot be read.
const WhereKeysAre = `copy the key from "duduclaw status", "age-keygen -y" or the .pub file`

// ParseRecipient reads an age or SSH public key.
func ParseRecipient(key string) (age.Recipient, error) {
	if key = strings.TrimSpace(key); strings.HasPrefix(key, "ssh-") {
		return agessh.ParseRecipient(key)
	}
	// The parser's message is dropped, as the text may be a private key pasted by mistake.
	recipients, err := age.ParseRecipients(strings.NewReader(key))
	if err != nil || len(recipients) != 1 {
		return nil, errors.New("not a public key: write age1…, ssh-ed25519 … or ssh-rsa …")
	}
	return recipients[0], nil
}

// ReaderNames lists the recipients that a config wants for a secret.
func ReaderNames(config *schema.Config, name string) []string {
	if own := config.Secrets[name].Recipients; len(own) > 0 {
		return slices.Sorted(slices.Values(own))
	}
	return slices.Sorted(maps.Keys(config.Recipients))
}

func readersOf(config *schema.Config, name string) (readers, error) {
	found := make(readers)
	for _, reader := range ReaderNames(config, name) {
		recipient, err := ParseRecipient(config.Recipients[reader])
		if err != nil {
			return nil, fmt.Errorf("recipient %s is not a whole public key; %s", reader, WhereKeysAre)
		}
		found[keyDigest(config.Recipients[reader])] = recipient
	}
	if len(found) == 0 {
		return nil, fmt.Errorf(`secret %s has no recipients; add the key that "duduclaw status" prints under recipients`, name)
	}
	return found, nil
}

// keyDigest leaves out the comment of an SSH key.
func keyDigest(key string) string {
	words := strings.Fields(key)
	sum := sha256.Sum256([]byte(strings.Join(words[:min(2, len(words))], " ")))
	return hex.EncodeToString(sum[:8])
}

func (r readers) recipients() []age.Recipient { return slices.Collect(maps.Values(r)) }

// Wrap implements age.Recipient. It records the readers and holds no key.
func (r readers) Wrap([]byte) ([]*age.Stanza, error) {
	return []*age.Stanza{{Type: readersStanza, Body: []byte(strings.Join(slices.Sorted(maps.Keys(r)), " "))}}, nil
}

// WrapWithLabels claims the labels of the real recipients, which age wants all alike.
func (r readers) WrapWithLabels(fileKey []byte) (stanzas []*age.Stanza, labels []string, err error) {
	if labelled, ok := r.recipients()[0].(age.RecipientWithLabels); ok {
		if _, labels, err = labelled.WrapWithLabels(fileKey); err != nil {
			return nil, nil, err
		}
	}
	stanzas, err = r.Wrap(fileKey)
	return stanzas, labels, err
}

// A headerProbe is an age.Identity that only looks.
type headerProbe struct{ digests []string }

func (p *headerProbe) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	for _, stanza := range stanzas {
		if stanza.Type == readersStanza {
			p.digests = strings.Fields(string(stanza.Body))
		}
	}
	return nil, age.ErrIncorrectIdentity
}

// A Standing compares who can read a sealed secret with who should.
type Standing struct {
	Recorded bool // false for a file that another age program wrote
	Added    int  // recipients who cannot read it yet
	Removed  int  // readers who are no longer recipients
}

// Stale reports whether the file is known to need a rekey.
func (s Standing) Stale() bool { return s.Added+s.Removed > 0 }

// StandingOf reads the header of a secret's file, which takes no key.
func StandingOf(config *schema.Config, name string, sealed []byte) Standing {
	var probe headerProbe
	_, _ = age.Decrypt(unarmored(sealed), &probe) // never opens
	if probe.digests == nil {
		return Standing{}
	}
	wanted := make(map[string]bool)
	for _, reader := range ReaderNames(config, name) {
		wanted[keyDigest(config.Recipients[reader])] = true
	}
	kept := len(slices.DeleteFunc(slices.Clone(probe.digests), func(digest string) bool { return !wanted[digest] }))
	return Standing{Recorded: true, Added: len(wanted) - kept, Removed: len(probe.digests) - kept}
}
