CREATE TABLE console_passes (
	digest      TEXT PRIMARY KEY, -- of the token
	kind        TEXT NOT NULL,
	operator    TEXT NOT NULL,
	key_name    TEXT NOT NULL,
	key_proof   TEXT NOT NULL,
	expires_at  BIGINT NOT NULL
);

CREATE TABLE install_requests (
	id          TEXT PRIMARY KEY,
	agent       TEXT NOT NULL,
	server      TEXT NOT NULL,
	source      TEXT NOT NULL,
	runs        TEXT NOT NULL,
	cue         TEXT NOT NULL,
	choices     BYTEA, -- sealed, and erased when the request ends
	status      TEXT NOT NULL,
	requester   TEXT NOT NULL,
	manager     TEXT NOT NULL,
	decided_by  TEXT NOT NULL,
	created_at  BIGINT NOT NULL
);
