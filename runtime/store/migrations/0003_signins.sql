CREATE TABLE sign_ins (
	agent      TEXT NOT NULL,
	server     TEXT NOT NULL,
	revision   TEXT NOT NULL,
	state      BYTEA NOT NULL, -- sealed
	removed_at BIGINT NOT NULL DEFAULT 0, -- when the config stopped declaring it
	PRIMARY KEY (agent, server)
);

CREATE TABLE pending_logins (
	id         TEXT PRIMARY KEY, -- the digest of the state parameter
	agent      TEXT NOT NULL,
	server     TEXT NOT NULL,
	state      BYTEA NOT NULL, -- sealed
	started_at BIGINT NOT NULL
);
