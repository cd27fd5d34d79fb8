// Package registry finds servers in an MCP registry, reads their descriptions
// (server.json, or a manifest of commands), and drafts them as pinned config.
// All that it reads is a stranger's text.
package registry

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"duduclaw.dev/duduclaw/compiler/lenient"
	"duduclaw.dev/duduclaw/schema"
)

// An Entry describes a server and the ways to run it.
type Entry struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Version     string `json:"version"`
	Repository  struct {
		URL string `json:"url"`
	} `json:"repository"`
	Status   string   `json:"status"`
	Packages []pack   `json:"packages"`
	Remotes  []remote `json:"remotes"`

	commands      []command // of a manifest
	statusMessage string
}

type pack struct {
	RegistryType    string `json:"registryType"`
	RegistryBaseURL string `json:"registryBaseUrl"`
	Identifier      string `json:"identifier"`
	Version         string `json:"version"`
	Transport       struct {
		Type string `json:"type"`
	} `json:"transport"`
	RuntimeArguments     []input `json:"runtimeArguments"`
	PackageArguments     []input `json:"packageArguments"`
	EnvironmentVariables []input `json:"environmentVariables"`
}

type remote struct {
	Type      string           `json:"type"`
	URL       string           `json:"url"`
	Headers   []input          `json:"headers"`
	Variables map[string]input `json:"variables"`

	label string // in a manifest
}

// An input is an argument, a variable or a header.
type input struct {
	Type        string           `json:"type"`
	Name        string           `json:"name"`
	ValueHint   string           `json:"valueHint"`
	Description string           `json:"description"`
	IsRequired  bool             `json:"isRequired"`
	IsSecret    bool             `json:"isSecret"`
	Format      string           `json:"format"`
	Value       scalar           `json:"value"`
	Default     scalar           `json:"default"`
	Placeholder scalar           `json:"placeholder"`
	Choices     []scalar         `json:"choices"`
	Variables   map[string]input `json:"variables"`
}

// A scalar is text, which files written by hand give as a number or boolean too.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == '{' || data[0] == '[' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

// A listing is an entry as a registry serves it.
type listing struct {
	Server Entry `json:"server"`
	Meta   struct {
		Official struct {
			Status        string `json:"status"`
			StatusMessage string `json:"statusMessage"`
		} `json:"io.modelcontextprotocol.registry/official"`
	} `json:"_meta"`
}

func (l listing) entry() *Entry {
	if official := l.Meta.Official; official.Status != "" {
		l.Server.Status, l.Server.statusMessage = official.Status, official.StatusMessage
	}
	return &l.Server
}

// decode ignores case and underscores, which reads the older snake_case files too.
func decode(data []byte, into any) error {
	err := json.Unmarshal(data, into, json.MatchCaseInsensitiveNames(true))
	if misfit, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("it has the wrong kind of value at %q", misfit.JSONPointer)
	} else if err != nil {
		return fmt.Errorf("it is not valid JSON: %w", err)
	}
	return nil
}

// Parse reads a server.json, a registry's answer for one server, or a manifest.
func Parse(data []byte) (*Entry, error) {
	data, err := schema.DecodeText(data)
	if err == nil {
		data, err = lenient.JSON(data)
	}
	if err != nil {
		return nil, err
	}
	var (
		entry    Entry
		listed   listing
		commands manifest
	)
	for _, into := range []any{&entry, &listed, &commands} {
		if err := decode(data, into); err != nil {
			return nil, err
		}
	}
	switch {
	case listed.Server.Name != "":
		return listed.entry(), nil
	case entry.Packages == nil && entry.Remotes == nil && !commands.addTo(&entry):
		return nil, errors.New(`it has no "packages", "remotes", "mcpServers" or "command", so nothing says how to run the server`)
	}
	return &entry, nil
}
