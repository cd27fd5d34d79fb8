package clients

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// A Place is a list of servers that a client reads.
type Place struct {
	Path    string
	Project string // set where the file has a list for each project

	client Client
}

// At is the list in the file at path.
func (c Client) At(path string) Place { return Place{Path: path, client: c} }

// Places gives the known lists that the client reads when it works in dir, or in any directory if that is "".
func (c Client) Places(dir string) (places []Place) {
	user := c.UserPath()
	if user != "" {
		places = append(places, c.At(user))
	}
	if dir != "" && c.File != "" {
		places = append(places, c.At(filepath.Join(dir, c.File)))
	}
	switch {
	case c.runtime == schema.RuntimeOpencode:
		for _, place := range places {
			places = append(places, c.At(place.Path+"c"))
		}
	case c.runtime == schema.RuntimeVSCode && dir != "":
		claude := For(schema.RuntimeClaude)
		places = append(places, claude.At(filepath.Join(dir, claude.File)))
	case c.runtime == schema.RuntimeClaude && dir != "" && user != "": // where "claude mcp add" writes by default
		resolved, _ := filepath.EvalSymlinks(dir)
		places = append(places, Place{Path: user, Project: filepath.ToSlash(cmp.Or(resolved, dir)), client: c})
	}
	return places
}

// UserPath is the client's file for all of this user's projects, or "" if that is not known.
func (c Client) UserPath() string {
	user, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	in := func(variable, usualDir, file string) string {
		return filepath.Join(cmp.Or(os.Getenv(variable), filepath.Join(user, usualDir)), file)
	}
	switch c.runtime {
	case schema.RuntimeClaude:
		return in("CLAUDE_CONFIG_DIR", "", ".claude.json")
	case schema.RuntimeCodex:
		return in("CODEX_HOME", ".codex", "config.toml")
	case schema.RuntimeOpencode:
		return in("XDG_CONFIG_HOME", ".config", "opencode/opencode.json")
	case schema.RuntimeAntigravity:
		return filepath.Join(user, ".gemini/config/mcp_config.json")
	case schema.RuntimeGemini, schema.RuntimeGrok, schema.RuntimeCursor:
		return filepath.Join(user, c.File)
	case schema.RuntimeVSCode:
		if dir, err := os.UserConfigDir(); err == nil {
			return filepath.Join(dir, "Code/User/mcp.json")
		}
	}
	return ""
}

// Survey says what a merge would find there, and leaves the file as it is. A missing file is blank.
func (p Place) Survey(wanted Wanted) (merged Merged, err error) {
	data, err := p.read()
	if err == nil {
		merged, err = p.client.Merge(data, wanted)
	}
	if err != nil {
		return merged, fmt.Errorf("cannot read %s: %w", p.Path, err)
	}
	return merged, nil
}

func (p Place) read() ([]byte, error) {
	switch info, err := os.Stat(p.Path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > MaxFileSize:
		return nil, fmt.Errorf("it is not a regular file of up to %d MiB", MaxFileSize>>20)
	}
	data, err := os.ReadFile(p.Path)
	if err != nil || p.Project == "" {
		return data, err
	} else if !jsontext.Value(data).IsValid() {
		return nil, errors.New("it is not valid JSON")
	}
	return rawjson.Get(data, "projects", p.Project), nil
}
