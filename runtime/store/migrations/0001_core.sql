{{if not .Postgres}}
-- SQLite has no NOTIFY, so watchers poll these counters.
CREATE TABLE topics (
	topic   TEXT PRIMARY KEY,
	changes BIGINT NOT NULL
);
{{end}}

CREATE TABLE approvals (
	id         TEXT PRIMARY KEY,
	kind       TEXT NOT NULL,
	agent      TEXT NOT NULL,
	server     TEXT NOT NULL,
	tool       TEXT NOT NULL,
	effect     TEXT NOT NULL,
	rule       TEXT NOT NULL,
	lane       TEXT NOT NULL,
	summary    TEXT NOT NULL,
	arguments  BYTEA, -- sealed, and erased when the request ends
	held       BOOLEAN NOT NULL,
	status     TEXT NOT NULL,
	created_at BIGINT NOT NULL,
	expires_at BIGINT NOT NULL,
	decided_at BIGINT NOT NULL DEFAULT 0,
	decided_by TEXT NOT NULL DEFAULT ''
);
CREATE INDEX approvals_by_status ON approvals (status, created_at);
CREATE INDEX approvals_by_age ON approvals (created_at);
CREATE INDEX approvals_by_expiry ON approvals (expires_at);
