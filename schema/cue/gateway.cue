package schema

#Config: {
	// The HTTP endpoint. With no key and no field here, `serve` takes any free port on loopback.
	gateway?: #Gateway
	// The keys that the HTTP endpoint admits.
	keys?: [#Name]: #Key
}

// The gateway is the HTTP endpoint.
#Gateway: {
	// The address to listen on. `--bind` overrides it.
	bind?: *"127.0.0.1:8765" | #Text
	// The URL at which others reach the gateway. Its host and origin are admitted, and webhooks are addressed to it.
	public_base_url?: #Text
	// The origins that a browser may call from, besides loopback and that of `public_base_url`.
	allowed_origins?: [...#Text]
	// The names by which the gateway may be reached, besides loopback, its own address and the host of `public_base_url`.
	allowed_hosts?: [...#Text]
	// Serve HTTPS with this certificate.
	tls?: #TLS
	// How many deliveries a webhook takes a minute; 0 is unlimited.
	webhook_rate?: *120 | int & >=0
	// The shortest time between two polls; at least a second.
	poll_floor?: *"5s" | #Duration
}

// A certificate in PEM files, which are read again when they change.
#TLS: {
	// The certificate, followed by its intermediates.
	cert_file!: #Path
	// Its private key.
	key_file!: #Path
}

// A key admits its holder as an agent, or as a person with a role.
#Key: {
	// The secret that holds the key.
	secret!: #SecretName
	// The agent that the holder acts as.
	agent?: #AgentName
	// What the holder may do in the console.
	role?: "admin" | "manager" | "member"
	// `"explore"` lets the holder only read.
	lane?: *"normal" | "explore"
	// When the key stops working: a time such as `"2030-06-01T12:00:00Z"`, or a date, which stands for its start in UTC.
	expires?: #Text
	// How much the holder may do in a minute.
	rate?: #Rate
}

// Each rate is a bucket that holds a minute's worth and refills evenly; 0 is unlimited.
#Rate: {
	// HTTP requests of any kind.
	requests?: *60 | int & >=0
	// Calls of tools whose effect is `read`, and reads of resources and prompts.
	read?: *100 | int & >=0
	// Calls of all other tools.
	write?: *20 | int & >=0
}
