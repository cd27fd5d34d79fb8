package schema

#Config: {
	// Assertions about the policy, by title. `apply` refuses a config whose tests fail.
	tests?: [#Text]: #Test
}

// A test asserts the verdict of one call.
#Test: {
	// The agent, or `"*"` for every agent that was granted the server.
	agent?: #Text
	// The tool, as `server.tool`.
	tool?: #Text
	// The verdict that the call must get.
	expect?: #Verdict
	// The call's arguments.
	arguments?: {...}
	// The tool's annotations. The default is those in the lock file.
	annotations?: #Annotations
	// The lane of the call.
	lane?: *"normal" | #Lane
}

// Annotations are what a server says about a tool.
#Annotations: {
	// The tool changes nothing.
	readOnlyHint?: bool
	// The tool may destroy something.
	destructiveHint?: bool
}
