// Two agents and the built-in toolbox, so nothing needs to be installed. From
// the root of the repository:
//
//	go run ./cli/duduclaw -C examples/quickstart serve --scratch
package quickstart

name: "quickstart"

servers: team: preset: "toolbox"

agents: nova: {
	servers: team: {}
	action_rules: {
		// Change this verdict to "block" or "ask" while serve runs, and save.
		remember: {tool: "team.memory_store", verdict: "allow"}
		ask_to_publish: {effect: "publish", verdict: "ask"}
	}
}

// The reviewer may only read.
agents: reviewer: {
	servers: team: {}
	default_verdict: "block"
	action_rules: reading: {effect: "read", verdict: "allow"}
}

// A guardrail binds every agent, whatever its own rules say.
guardrails: no_deleting: {effect: "delete", verdict: "block"}
