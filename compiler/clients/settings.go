package clients

import (
	"path/filepath"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/compiler/lenient"
	"duduclaw.dev/duduclaw/schema"
)

const maxSettingsSize = 32 << 20

// Settings gives a client's file as plain JSON, or nil if it cannot be read.
func Settings(pathElements ...string) []byte {
	path := filepath.Join(pathElements...)
	data, err := schema.ReadText(path, maxSettingsSize)
	if err != nil {
		return nil
	}
	if filepath.Ext(path) != ".toml" {
		data, _ = lenient.JSON(data)
		return data
	}
	table, err := lenient.TOML(data)
	if err != nil {
		return nil
	}
	data, _ = json.Marshal(table)
	return data
}
