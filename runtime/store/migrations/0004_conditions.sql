CREATE TABLE conditions (
	kind     TEXT NOT NULL,
	name     TEXT NOT NULL,
	state    TEXT NOT NULL,
	reason   TEXT NOT NULL,
	fix      TEXT NOT NULL,
	revision TEXT NOT NULL,
	since    BIGINT NOT NULL,
	PRIMARY KEY (kind, name)
);
