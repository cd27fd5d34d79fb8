package secrets

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// Rekeyed is a secret that was sealed again, and how it stood before.
type Rekeyed struct {
	Name string
	Standing
}

// Write replaces a secret's file, through a symlink if it is one.
func Write(configDir, name string, sealed []byte) error {
	return home.Replace(committedFile(configDir, name, sealed))
}

func committedFile(configDir, name string, sealed []byte) home.File {
	const readableByAll = 0o644 // it is encrypted, and meant to be shared
	return home.File{Path: home.FollowLinks(Path(configDir, name)), Data: sealed, Mode: readableByAll}
}

// Rekey seals the named secrets, or all, for the recipients that the config
// now names. It replaces none until each new file has given back its value.
func (r Resolver) Rekey(config *schema.Config, names []string) ([]Rekeyed, error) {
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(config.Secrets))
	}
	var rekeyed []Rekeyed
	var files []home.File
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		sealed, err := ReadSealed(Path(r.Dir, name))
		if errors.Is(err, fs.ErrNotExist) || !IsCommitted(config.Secrets[name]) {
			continue
		} else if err != nil {
			return nil, err
		}
		standing := StandingOf(config, name, sealed)
		if standing.Recorded && !standing.Stale() {
			continue
		}
		if sealed, err = r.reseal(config, name, sealed); err != nil {
			return nil, fmt.Errorf("nothing was changed: %w", err)
		}
		rekeyed, files = append(rekeyed, Rekeyed{name, standing}), append(files, committedFile(r.Dir, name, sealed))
	}
	return rekeyed, home.Replace(files...)
}

func (r Resolver) reseal(config *schema.Config, name string, sealed []byte) ([]byte, error) {
	value, err := r.Keys.Open(sealed)
	if err != nil {
		return nil, fmt.Errorf("secrets/%s.age: %w; have one of its readers rekey it, or name the secrets to rekey here", name, err)
	}
	if sealed, err = Seal(config, name, value); err != nil {
		return nil, err
	}
	switch again, err := r.Keys.Open(sealed); {
	case errors.Is(err, errNotARecipient):
		return nil, fmt.Errorf("you would be locked out of secret %s, as none of your keys is among its recipients; keep yours there, or have a remaining reader rekey it", name)
	case err != nil || again != value:
		return nil, fmt.Errorf("the new secrets/%s.age does not give back its value; set it again", name)
	default:
		return sealed, nil
	}
}
