package gateway

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"duduclaw.dev/duduclaw/bridge/wire"
	"duduclaw.dev/duduclaw/schema/rawjson"
)

const (
	separator = "__"
	// maxName is the longest name of a tool that every model's API takes.
	maxName = 64
	// maxServerName leaves room for the separator and for a tool's name that is all mark.
	maxServerName = maxName - len(separator) - markLength
	// markLength is that of the ending, "_" and eight hex digits, of a name that had to be changed.
	markLength = 9
)

// A kind is one of the lists that servers keep.
type kind struct{ member, key, changed string }

func kindOf(method string) kind {
	switch method {
	case wire.MethodListTools:
		return kind{"tools", "name", wire.NotifyToolsChanged}
	case wire.MethodListPrompts:
		return kind{"prompts", "name", wire.NotifyPromptsChanged}
	case wire.MethodListResources:
		return kind{"resources", "uri", wire.NotifyResourcesChanged}
	}
	return kind{"resourceTemplates", "uriTemplate", wire.NotifyResourcesChanged}
}

// An entry is a tool, prompt, resource or template under the name that clients of /mcp know.
type entry struct {
	own, public string
	definition  []byte
}

// entries renames tools and prompts. Resources keep their URIs, since results refer to them.
func (k kind) entries(prefix string, definitions []byte) (entries []entry) {
	for definition := range rawjson.Elements(definitions) {
		name := rawjson.GetText(definition, k.key)
		e := entry{name, name, definition}
		if k.key == "name" {
			e.public = publicName(prefix, name)
			e.definition = rawjson.Set(definition, rawjson.Quote(e.public), k.key)
		}
		entries = append(entries, e)
	}
	return entries
}

// publicName depends on nothing but the server and the name, so it never changes.
func publicName(prefix, name string) string {
	if len(prefix)+len(name) <= maxName && !strings.ContainsFunc(name, isNotNameRune) {
		return prefix + name
	}
	legal := strings.Map(func(r rune) rune {
		if isNotNameRune(r) {
			return '_'
		}
		return r
	}, name)
	return prefix + legal[:min(len(legal), maxName-markLength-len(prefix))] + markOf(name)
}

func isNotNameRune(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '-'
}

func looksChanged(name string) bool {
	return len(name) >= markLength && name[len(name)-markLength] == '_' && strings.Trim(name[len(name)-markLength+1:], "0123456789abcdef") == ""
}

// toolbox is the agent's server whose tools keep their bare names, or "".
func (c client) toolbox() (first string) {
	config := c.gateway.terms.Load().config
	for server := range config.Agents[c.holder.agent].Servers {
		if config.Servers[server].IsToolbox() && (first == "" || server < first) {
			first = server
		}
	}
	return first
}

func (c client) prefixOf(server string) string {
	if server == c.toolbox() {
		return ""
	}
	return publicServer(server) + separator
}

// publicServer shortens a name that would leave its tools no room.
func publicServer(server string) string {
	if len(server) <= maxServerName {
		return server
	}
	return strings.TrimRight(server[:maxName/2], "_") + markOf(server)
}

func markOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return "_" + hex.EncodeToString(sum[:4])
}
