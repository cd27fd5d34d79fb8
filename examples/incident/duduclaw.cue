package incident

name: "incident"

// The demo plays the tracker, the model and the chat room.
_demo: *"127.0.0.1:8791" | string @tag(demo)

// Without trust_read_hints, get_incident would not count as reading.
servers: tracker: {url: "http://\(_demo)/mcp", trust_read_hints: true}

channels: oncall: webhook: "http://\(_demo)/oncall"

agents: nova: {
	runtime: "openai-compat"
	model: {base_url: "http://\(_demo)/v1", name: "scripted"}
	servers: tracker: {}
	// What these events start runs in the explore lane, which can only read.
	subscriptions: incidents: {server: "tracker", event: "incident.created"}
}

automations: triage: {
	when: {field: "name", op: "eq", value: "incident.created"}
	delegate: {agent: "nova", prompt: "Find the cause of incident {data.id}."}
}

automations: page: {
	when: {field: "data.severity", op: "eq", value: "P1"}
	notify: {channel: "oncall", text: "{data.severity} {data.id}: {data.title}"}
}

gateway: poll_floor: "1s"

tests: {
	"a P1 pages": {event: {name: "incident.created", data: severity: "P1"}, fires: ["page", "triage"]}
	"a P3 does not": {event: {name: "incident.created", data: severity: "P3"}, fires: ["triage"]}
	"an event closes nothing": {agent: "nova", tool: "tracker.close_incident", annotations: {}, lane: "explore", expect: "block"}
}
