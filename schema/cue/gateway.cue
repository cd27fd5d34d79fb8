package schema

#Config: {
	// The HTTP endpoint.
	gateway?: #Gateway
	// The keys that the HTTP endpoint admits.
	keys?: [#Name]: #Key
}

// The gateway is the HTTP endpoint.
#Gateway: {
	// The address to listen on.
	bind?: #Text
	// The URL at which others reach the gateway.
	public_base_url?: #Text
	// The origins that a browser may call from.
	allowed_origins?: [...#Text]
	// How many deliveries a webhook takes a minute.
	webhook_rate?: int & >=0
	// The shortest time between two polls.
	poll_floor?: #Duration
}

// A key admits its holder as an agent, or as a person with a role.
#Key: {
	// The secret that holds the key.
	secret!: #SecretName
	// The agent that the holder acts as.
	agent?: #AgentName
	// What the holder may do in the console.
	role?: "admin" | "manager" | "member"
}
