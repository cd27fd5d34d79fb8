package plan

import (
	"fmt"
	"os"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/home"
)

// Saved is what counts of a plan in a file: how to make it again, and how to
// tell that it came out the same. Nothing in the file is itself carried out.
type Saved struct {
	Version   int    `json:"version"`
	ConfigDir string `json:"config_dir"`
	Home      string `json:"home"`
	home.Selection
	Revision    string `json:"revision"`
	Fingerprint string `json:"fingerprint"`
}

// Save writes the plan as JSON.
func (p *Plan) Save(path string) error {
	data, err := home.Encode(p)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, home.FileMode)
}

// ReadSaved reads what Save wrote.
func ReadSaved(path string) (*Saved, error) {
	const limit = 256 << 20
	data, err := schema.ReadText(path, limit)
	if err != nil {
		return nil, fmt.Errorf(`the saved plan cannot be read: %w; make one with "duduclaw plan --out FILE", or name a config with -C`, err)
	}
	saved := new(Saved)
	if json.Unmarshal(data, saved) != nil || saved.Version != FormatVersion || saved.Fingerprint == "" {
		return nil, fmt.Errorf(`%s is not a plan that this duduclaw saved; make one with "duduclaw plan --out FILE", or name a config with -C`, path)
	}
	return saved, nil
}

// Check returns ErrStale unless current would do just what the saved plan showed.
func (s *Saved) Check(current *Plan) error {
	switch {
	case s.Home != current.Home:
		return fmt.Errorf("%w: it was made for the home %s, and this is %s", ErrStale, s.Home, current.Home)
	case s.Revision != current.Revision:
		return fmt.Errorf("%w: the config has changed since it was made", ErrStale)
	case s.Fingerprint != current.Fingerprint:
		return fmt.Errorf("%w: the home, a client's file or a secret has changed since it was made", ErrStale)
	default:
		return nil
	}
}
