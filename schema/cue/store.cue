package schema

#Config: {
	// Where live state is kept. The default is SQLite, in the home.
	store?: #Store
	// Where Prometheus metrics are served without a key.
	metrics?: #Metrics
}

// The store keeps live state.
#Store: {
	// The URL of a database on PostgreSQL 14 or later, which several hosts may share.
	postgres?: #Value
	// How long PostgreSQL keeps its copy of the hosts' audit records.
	audit_retention?: *"90d" | #Duration
}

// The gateway always serves /metrics to a key with a role. This adds a listener that needs none.
#Metrics: {
	// A loopback address and port, such as "127.0.0.1:9464".
	bind!: string
}
