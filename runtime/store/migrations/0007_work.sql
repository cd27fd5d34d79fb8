CREATE TABLE work (
	id          {{.Serial}},
	source      TEXT NOT NULL,
	action      TEXT NOT NULL,
	agent       TEXT NOT NULL,
	channel     TEXT NOT NULL,
	lane        TEXT NOT NULL,
	event_id    TEXT NOT NULL,
	input       TEXT NOT NULL,
	depth       BIGINT NOT NULL,
	status      TEXT NOT NULL,
	reason      TEXT NOT NULL,
	created_at  BIGINT NOT NULL,
	finished_at BIGINT NOT NULL,
	fired_at    BIGINT NOT NULL DEFAULT 0,
	wakes       BIGINT NOT NULL DEFAULT 1,
	attempt     BIGINT NOT NULL DEFAULT 1,
	approval    TEXT NOT NULL DEFAULT '',
	transcript  BYTEA -- sealed JSON
);
CREATE INDEX work_by_status ON work (status, source, id);
CREATE INDEX work_by_firing ON work (source, fired_at) WHERE fired_at > 0;
CREATE INDEX work_by_end ON work (finished_at) WHERE finished_at > 0;
-- The wakes of a responsibility merge into the one that waits.
CREATE UNIQUE INDEX work_waiting_wake ON work (source) WHERE action = 'wake' AND status = 'queued' AND attempt = 1;

CREATE TABLE responsibilities (
	source   TEXT PRIMARY KEY,
	woken_at BIGINT NOT NULL, -- by its schedule
	failures BIGINT NOT NULL DEFAULT 0 -- in a row
);
