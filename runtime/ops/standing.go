package ops

import (
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/home"
)

// A Standing is how a config stands with a home. A running serve keeps it in serve.json.
type Standing struct {
	PID       int      `json:"pid,omitzero"`
	ConfigDir string   `json:"config_dir,omitzero"`
	Revision  string   `json:"revision,omitzero"`     // in force
	Error     string   `json:"config_error,omitzero"` // why the config as it is now is not
	Held      *Held    `json:"held,omitzero"`
	Waiting   string   `json:"waiting,omitzero"`   // why a change has not been read yet
	Problems  []string `json:"problems,omitempty"` // what could not be done or found out
}

type standingFile struct {
	Version int `json:"version"`
	Standing
}

func standingPath(h *home.Home) string { return filepath.Join(h.Dir(), "serve.json") }

func writeStanding(h *home.Home, standing Standing) error {
	data, err := json.Marshal(standingFile{home.FormatVersion, standing}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err = home.WriteFile(standingPath(h), data); err != nil {
		_ = os.Remove(standingPath(h)) // which a full disk allows; the old one could say that all is well
	}
	return err
}

// readStanding is the zero Standing until serve has looked at the config, and if it could not record what it saw.
func readStanding(h *home.Home) Standing {
	var file standingFile
	data, _ := os.ReadFile(standingPath(h))
	_ = json.Unmarshal(data, &file)
	return file.Standing
}
