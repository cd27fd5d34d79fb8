package ops

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"duduclaw.dev/duduclaw/compiler/load"
	"duduclaw.dev/duduclaw/compiler/secrets"
	"duduclaw.dev/duduclaw/schema/home"
	"duduclaw.dev/duduclaw/schema/text"
)

// Secrets keeps the committed secrets of one config.
type Secrets struct {
	Home   *home.Home
	Loaded *load.Result
	Audit  home.Auditor
	Actor  string
}

// Check refuses a name that is not that of a committed secret.
func (s Secrets) Check(name string) error {
	declared := s.Loaded.Config.Secrets
	switch secret, ok := declared[name]; {
	case !ok:
		return fmt.Errorf("the config has no secret %q%s; declare it with secrets: %[1]q: {}", name, text.DidYouMean(name, slices.Collect(maps.Keys(declared))))
	case !secrets.IsCommitted(secret):
		return fmt.Errorf("secret %s comes from its %s, so it has no file; change it there, or declare it as {} to commit it", name, secrets.Source(secret))
	default:
		return nil
	}
}

// A SecretSet says what setting a secret brought about.
type SecretSet struct {
	RecipientsFile string // where this host became the first recipient, if it did
	Readable       bool   // by this host
}

// Set seals a value into the secret's file.
func (s Secrets) Set(ctx context.Context, name, value string) (set SecretSet, err error) {
	if err := s.Check(name); err != nil {
		return set, err
	}
	unlock, err := s.Home.Lock(ctx)
	if err != nil {
		return set, err
	}
	defer unlock()
	if len(s.Loaded.Config.Recipients) == 0 {
		if set.RecipientsFile, err = s.addFirstRecipient(); err != nil {
			return set, err
		}
	}
	sealed, err := secrets.Seal(s.Loaded.Config, name, value)
	if err != nil {
		return set, err
	}
	if err := secrets.Write(s.Loaded.Dir, name, sealed); err != nil {
		return set, err
	}
	_, err = secrets.NewKeyring(s.Home).Open(sealed)
	set.Readable = err == nil
	return set, s.Audit.Record(home.AuditRecord{Event: "secret_set", Actor: s.Actor, ID: name})
}

func (s Secrets) addFirstRecipient() (string, error) {
	identity, err := s.Home.EnsureIdentity()
	if err != nil {
		return "", err
	}
	path := home.FollowLinks(filepath.Join(s.Loaded.Dir, "recipients.cue"))
	source, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		source = fmt.Appendf(nil, "package %s\n", s.Loaded.Package)
	} else if err != nil {
		return "", err
	}
	key := identity.Recipient().String()
	source = fmt.Appendf(source, "\n// Who can read secrets/*.age. After a change, run \"duduclaw secret rekey\".\nrecipients: first_host: %q\n", key)
	s.Loaded.Config.Recipients = map[string]string{"first_host": key}
	return path, home.Replace(home.File{Path: path, Data: source, Mode: 0o644})
}

// GenerateSecret gives 256 random bits, as text that is safe in a header, a URL and a shell.
func GenerateSecret() string {
	var random [32]byte
	_, _ = rand.Read(random[:]) // it never fails
	return hex.EncodeToString(random[:])
}

// Rekey seals the named secrets, or all, for the recipients that the config now names.
func (s Secrets) Rekey(ctx context.Context, names []string) ([]secrets.Rekeyed, error) {
	for _, name := range names {
		if err := s.Check(name); err != nil {
			return nil, err
		}
	}
	unlock, err := s.Home.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	rekeyed, err := secrets.Resolver{Dir: s.Loaded.Dir, Keys: secrets.NewKeyring(s.Home)}.Rekey(s.Loaded.Config, names)
	if err != nil || len(rekeyed) == 0 {
		return nil, err
	}
	return rekeyed, s.Audit.Record(home.AuditRecord{Event: "secrets_rekeyed", Actor: s.Actor, Count: len(rekeyed)})
}

// A SecretInfo describes a secret without its value.
type SecretInfo struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	// State is "set", "missing", "unreadable" (on this host), "needs rekey", or for a command "not run".
	State      string   `json:"state"`
	Recipients []string `json:"recipients,omitempty"`
}

// List describes each declared secret. It runs no command.
func (s Secrets) List(ctx context.Context) []SecretInfo {
	config := s.Loaded.Config
	resolver := secrets.Resolver{Dir: s.Loaded.Dir, Keys: secrets.NewKeyring(s.Home)}
	var list []SecretInfo
	for _, name := range slices.Sorted(maps.Keys(config.Secrets)) {
		secret := config.Secrets[name]
		info := SecretInfo{Name: name, Source: secrets.Source(secret), State: "set"}
		if secrets.IsCommitted(secret) {
			info.State, info.Recipients = s.stateOfFile(resolver.Keys, name), secrets.ReaderNames(config, name)
		} else if len(secret.Command) > 0 {
			info.State = "not run"
		} else if _, err := resolver.Resolve(ctx, name, secret); err != nil {
			info.State = "missing"
		}
		list = append(list, info)
	}
	return list
}

func (s Secrets) stateOfFile(keys *secrets.Keyring, name string) string {
	sealed, err := secrets.ReadSealed(secrets.Path(s.Loaded.Dir, name))
	if err != nil {
		return "missing"
	}
	if secrets.StandingOf(s.Loaded.Config, name, sealed).Stale() {
		return "needs rekey"
	}
	if _, err := keys.Open(sealed); err != nil {
		return "unreadable"
	}
	return "set"
}
