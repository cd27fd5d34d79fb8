package schema

// A rule gives a verdict to one of `effect` and `tool`.
#Rule: {
	// What happens to a call.
	verdict!: #Verdict
	// The effect of the tools that the rule is about.
	effect?: #Effect
	// The tool, as `server.tool` or `mcp__server__tool`. `*` matches any text.
	tool?: #Text
	// A condition on the call's arguments. Where it is false, the rule does not exist.
	when?: #Condition
}

// A condition is one of `{field, op, value}`, `{all: […]}` and `{any: […]}`.
#Condition: {
	// The field to test, as a dotted path.
	field?: #Text
	// The comparison. `matches` takes an RE2 expression for the whole value, and `under` a path.
	op?: "eq" | "neq" | "in" | "not_in" | "gt" | "gte" | "lt" | "lte" | "contains" | "matches" | "under"
	// What to compare the field with.
	value?: _
	// Conditions that must all hold.
	all?: [#Condition, ...#Condition]
	// Conditions of which one must hold.
	any?: [#Condition, ...#Condition]
}

// What happens to a call.
#Verdict: "allow" | "ask" | "block"

// What a tool does to the world.
#Effect: "read" | "draft" | "send" | "publish" | "purchase" | "delete" | "modify" | "admin"

// The mode that an agent runs in. `"explore"` admits only reading.
#Lane: "normal" | "explore"
