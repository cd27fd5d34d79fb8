package schema

// Store says where live state is kept. The zero Store is SQLite, in the home.
type Store struct {
	Postgres       Value    `json:"postgres,omitzero"`
	AuditRetention Duration `json:"audit_retention,omitzero"`
}

// Metrics says where Prometheus metrics are served.
type Metrics struct {
	Bind string `json:"bind,omitzero"`
}
