package clients

import (
	"bytes"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"duduclaw.dev/duduclaw/schema"
)

const maxSettingsSize = 32 << 20

// Settings gives a client's file as plain JSON, or nil if it cannot be read.
func Settings(pathElements ...string) []byte {
	path := filepath.Join(pathElements...)
	data, _ := schema.ReadFile(path, maxSettingsSize)
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	var table map[string]any
	if filepath.Ext(path) == ".toml" && toml.Unmarshal(data, &table) == nil {
		data, _ = json.Marshal(table)
	}
	if data, err := hujson.Minimize(endLine(data)); err == nil {
		return data
	}
	return nil
}
