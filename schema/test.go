package schema

import (
	"github.com/go-json-experiment/json/jsontext"

	"duduclaw.dev/duduclaw/schema/policy"
)

// EveryAgent, as a test's agent, stands for every agent that was granted the server.
const EveryAgent = "*"

// A Test asserts what the policy does.
type Test struct {
	Agent       string         `json:"agent,omitzero"`
	Tool        string         `json:"tool,omitzero"`
	Expect      policy.Verdict `json:"expect,omitzero"`
	Arguments   jsontext.Value `json:"arguments,omitzero"`
	Annotations *policy.Hints  `json:"annotations,omitzero"`
	Lane        policy.Lane    `json:"lane,omitzero"`
}
