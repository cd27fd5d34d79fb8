package schema

import (
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/policy"
)

// EveryAgent stands, as a test's agent, for every agent that was granted the server.
const EveryAgent = "*"

// A Test asserts what the policy does with a call, or which automations an event fires.
type Test struct {
	Agent       string         `json:"agent,omitzero"`
	Tool        string         `json:"tool,omitzero"`
	Expect      policy.Verdict `json:"expect,omitzero"`
	Arguments   jsontext.Value `json:"arguments,omitzero"`
	Annotations *policy.Hints  `json:"annotations,omitzero"`
	Lane        policy.Lane    `json:"lane,omitzero"`

	Event *Event   `json:"event,omitzero"`
	Fires []string `json:"fires,omitzero"` // exactly the automations that Event fires
}
