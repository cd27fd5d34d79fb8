CREATE TABLE memories (
	id         TEXT PRIMARY KEY,
	agent      TEXT NOT NULL,
	content    TEXT NOT NULL,
	tags       TEXT NOT NULL, -- a JSON array
	created_at BIGINT NOT NULL
);

CREATE TABLE wiki_pages (
	path       TEXT {{if .Postgres}}COLLATE "C"{{end}} PRIMARY KEY,
	content    TEXT NOT NULL,
	updated_by TEXT NOT NULL,
	updated_at BIGINT NOT NULL
);

-- The full-text index of both tables above.
CREATE TABLE search_terms (
	scope    TEXT NOT NULL,
	term     TEXT {{if .Postgres}}COLLATE "C"{{end}} NOT NULL,
	document TEXT NOT NULL,
	PRIMARY KEY (scope, term, document)
) {{if not .Postgres}}WITHOUT ROWID{{end}};
CREATE INDEX search_terms_of_pages ON search_terms (document) WHERE scope = 'wiki';

CREATE TABLE tasks (
	id          TEXT PRIMARY KEY,
	title       TEXT NOT NULL,
	description TEXT NOT NULL,
	priority    TEXT NOT NULL,
	status      TEXT NOT NULL,
	created_by  TEXT NOT NULL,
	assigned_to TEXT NOT NULL,
	summary     TEXT NOT NULL,
	created_at  BIGINT NOT NULL,
	updated_at  BIGINT NOT NULL
);
CREATE INDEX tasks_by_age ON tasks (created_at);
