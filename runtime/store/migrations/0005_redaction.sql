CREATE TABLE redacted_originals (
	agent      TEXT NOT NULL,
	marker     TEXT NOT NULL,
	original   BYTEA NOT NULL, -- sealed
	expires_at BIGINT NOT NULL,
	PRIMARY KEY (agent, marker)
);
CREATE INDEX redacted_originals_by_expiry ON redacted_originals (expires_at);
