// Package schema says what can be declared and what it means: the CUE schema
// and the Go types of a compiled configuration.
//
// A compiled Config has its presets expanded and its paths made absolute. It
// holds references to secrets and never their values.
package schema

import "duduclaw.dev/duduclaw/schema/policy"

// A Config is everything that one CUE package declares.
type Config struct {
	Name        string                 `json:"name"`
	Recipients  map[string]string      `json:"recipients,omitempty"`
	Secrets     map[string]Secret      `json:"secrets,omitempty"`
	Servers     map[string]Server      `json:"servers,omitempty"`
	Agents      map[string]Agent       `json:"agents,omitempty"`
	Guardrails  map[string]policy.Rule `json:"guardrails,omitempty"`
	Tests       map[string]Test        `json:"tests,omitempty"`
	Channels    map[string]Channel     `json:"channels,omitempty"`
	Skills      map[string]Skill       `json:"skills,omitempty"`
	Automations map[string]Automation  `json:"automations,omitempty"`
	Keys        map[string]Key         `json:"keys,omitempty"`
	Gateway     Gateway                `json:"gateway,omitzero"`
	Console     Console                `json:"console,omitzero"`
	Registry    Registry               `json:"registry,omitzero"`
	Store       Store                  `json:"store,omitzero"`
	Metrics     Metrics                `json:"metrics,omitzero"`
	Work        Work                   `json:"work,omitzero"`
}

// A Secret says where a value comes from. With no source, it is the committed
// file secrets/NAME.age.
type Secret struct {
	Env        string   `json:"env,omitzero"`
	File       string   `json:"file,omitzero"`
	Command    []string `json:"command,omitempty"`
	Template   string   `json:"template,omitzero"`    // text with ${VAR} and ${VAR:-default}
	Default    *string  `json:"default,omitzero"`     // for an Env that is unset or empty
	Plain      bool     `json:"plain,omitzero"`       // a setting of this host and no credential, so never redacted
	Recipients []string `json:"recipients,omitempty"` // names; empty means all
}
