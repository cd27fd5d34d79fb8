{{if .Postgres}}
-- The one identity.key that every host of this store has.
CREATE TABLE sealing_identity (public_key TEXT NOT NULL);
{{end}}

-- Copies of every home's audit log, where the store is shared.
CREATE TABLE audit_records (
	seq        {{.Serial}},
	written_at BIGINT NOT NULL,
	host       TEXT NOT NULL,
	line       TEXT NOT NULL
);
CREATE INDEX audit_records_by_time ON audit_records (written_at, seq);

CREATE TABLE audit_positions (
	replica  TEXT PRIMARY KEY,
	position TEXT NOT NULL -- how much of its log has been copied, as JSON
);
