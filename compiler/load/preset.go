package load

import (
	"fmt"
	"slices"
	"sync"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/schema"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

// Presets returns the servers that `preset` can name.
func Presets() (presets map[string]schema.Server, _ error) {
	data, err := exportPresets()
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &presets, json.RejectUnknownMembers(true))
	return presets, err
}

func exportPresets() ([]byte, error) {
	return cuecontext.New().CompileString(schema.Presets).LookupPath(cue.ParsePath("presets")).MarshalJSON()
}

// expandPresets lays each server over its preset, so that the schema and the
// checks see the whole of it.
func (c *checker) expandPresets(data []byte) []byte {
	presets := sync.OnceValues(exportPresets)
	servers := rawjson.Get(data, "servers")
	var expanded []byte
	copied := 0
	for server := range rawjson.Members(servers) {
		name := rawjson.GetText(server.Value, "preset")
		if name == "" || name == schema.ToolboxPreset {
			continue
		}
		all, err := presets()
		if preset := rawjson.Get(all, name); preset != nil {
			expanded = append(append(expanded, servers[copied:server.ValueStart()]...), layOver(preset, server.Value)...)
			copied = server.End
		} else if path := at("servers", string(server.Name), "preset"); err != nil {
			c.reject(path, fmt.Sprintf("the embedded presets: %v", err))
		} else {
			c.reject(path, explainPreset(name, all))
		}
	}
	if expanded == nil {
		return data
	}
	return rawjson.Set(data, append(expanded, servers[copied:]...), "servers")
}

func layOver(preset, server []byte) []byte {
	for field := range rawjson.Members(server) {
		name := string(field.Name)
		if !slices.Contains([]string{"env", "headers", "effects"}, name) || !rawjson.IsObject(field.Value) {
			preset = rawjson.Set(preset, field.Value, name)
			continue
		}
		for entry := range rawjson.Members(field.Value) {
			preset = rawjson.Set(preset, entry.Value, name, string(entry.Name))
		}
	}
	return preset
}

func explainPreset(name string, presets []byte) string {
	var names []string
	for preset := range rawjson.Members(presets) {
		names = append(names, string(preset.Name))
	}
	if closest := suggest(name, names); closest != "" {
		return fmt.Sprintf("there is no preset %q; did you mean %q?", name, closest)
	}
	return fmt.Sprintf("there is no preset %q; use %s", name, joinWords(names, "or"))
}
