// A config for replicas behind a load balancer. The Dockerfile, systemd unit
// and Kubernetes manifests beside it are described in docs/operations.md.
package acme

name: "acme"

secrets: {
	db_url: env:     "DUDUCLAW_DB_URL"
	nova_key: env:   "DUDUCLAW_NOVA_KEY"
	scrape_key: env: "DUDUCLAW_SCRAPE_KEY"
}

store: postgres: secret: "db_url"

gateway: {
	bind:            "0.0.0.0:8765"
	public_base_url: "https://duduclaw.example.com" // the load balancer, which ends TLS
	allowed_hosts: ["duduclaw"] // the Kubernetes Service, to clients in its namespace
}

keys: {
	nova: {secret: "nova_key", agent: "nova"}
	prometheus: {secret: "scrape_key", role: "member"}
}

servers: team: preset: "toolbox"
agents: nova: servers: team: {}
guardrails: no_deleting: {effect: "delete", verdict: "block"}
