package load

import (
	"bytes"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"duduclaw.dev/duduclaw/schema"
)

// SchemaImport is the path by which a config may import the schema.
const SchemaImport = "duduclaw.dev/duduclaw/schema"

// SchemaSource is the schema as one CUE file.
func SchemaSource() string {
	const clause = "package schema\n"
	source := clause
	for _, name := range schemaFiles() {
		content, _ := schema.CUE.ReadFile(name) // it was just listed
		source += strings.Replace(string(content), clause, "", 1)
	}
	return source
}

// supplySchema makes the schema importable, with a cue.mod or without. It
// returns the files that it added to sources.
func supplySchema(sources *sourceFS) map[string][]byte {
	const moduleFile = "cue.mod/module.cue"
	supplied := map[string][]byte{"cue.mod/pkg/" + SchemaImport + "/schema.cue": []byte(SchemaSource())}
	if _, err := fs.Stat(sources, moduleFile); err != nil {
		imports := func(source []byte) bool { return bytes.Contains(source, []byte(`"`+SchemaImport+`"`)) }
		if !slices.ContainsFunc(slices.Collect(maps.Values(sources.read)), imports) {
			return nil
		}
		supplied[moduleFile] = []byte(`module: "config.invalid", language: version: "v0.17.0"`)
	}
	maps.Copy(sources.overlay, memoryFS(supplied))
	return supplied
}
